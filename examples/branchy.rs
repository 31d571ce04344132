//! A loss under `#[branchy]` runs on SIMD lanes, and can say which of its branches misleads plain derivatives.

use mollifier::{Backend, Real, Smoothing, branchy, program};

/// How far a throw goes. A wall stops low ones.
#[branchy]
fn throw<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let (forward, up) = (x[0], x[1]);
    let reach = 2.0 * forward * up / 9.81;
    if reach > 6.0 && up < 7.0 { 6.0 } else { reach }
}

fn main() -> mollifier::Result<()> {
    let (smoothing, loss) = (Smoothing::gaussian(0.2), program!(throw));
    println!("{}\n", smoothing.estimate(&loss, &[6.0, 6.9])?);
    println!("{}", smoothing.diagnose(&loss, &[6.0, 6.9])?);
    Ok(())
}
