//! Gumbel noise smooths an argmax into a softmax, so its Jacobian can be checked against `(diag p − p·pᵀ)/scale`.

use mollifier::Smoothing;

/// 1 at the largest input, and 0 elsewhere.
pub fn one_hot(x: &[f64]) -> [f64; 3] {
    [0, 1, 2].map(|k| f64::from(x.iter().all(|&other| other <= x[k])))
}

fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gumbel(0.5).samples(65536).estimate(&one_hot, &[1.0, 0.8, 0.1])?);
    Ok(())
}
