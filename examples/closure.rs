//! Any closure is a loss.

use mollifier::Smoothing;

fn main() -> mollifier::Result<()> {
    // A parcel's postage jumps at each kilogram, so its plain derivative is 0 everywhere.
    let postage = |x: &[f64]| 4.0 + 1.5 * x[0].ceil();
    println!("{}", Smoothing::gaussian(0.3).estimate(&postage, &[1.9])?);
    Ok(())
}
