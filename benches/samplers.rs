//! Where `qmc` wins: the mean squared error of `score` with mirrored pairs over that with `qmc`, at equal samples.

use mollifier::estimators::Score;
use mollifier::{Result, Sampler, Smoothing};

const SEEDS: u64 = 100;
const SAMPLES: [u64; 5] = [32, 128, 512, 2048, 8192];

type Plain = fn(&[f64]) -> f64;

fn wall(x: &[f64]) -> f64 {
    f64::from(x.iter().sum::<f64>() > 0.3 * (x.len() as f64).sqrt())
}

fn ball(x: &[f64]) -> f64 {
    f64::from(x.iter().map(|x| (x - 0.5).powi(2)).sum::<f64>() < 1.25 * x.len() as f64)
}

fn waves(x: &[f64]) -> f64 {
    x.iter().zip(x.iter().cycle().skip(1)).map(|(x, next)| (x + 0.5 * next + 0.4).sin()).sum()
}

/// Both samplers are unbiased, so the squared error is the variance over the seeds.
fn variance(loss: Plain, inputs: usize, samples: u64, sampler: Sampler) -> Result<f64> {
    let (mut sums, mut squares) = (vec![0.0; inputs], 0.0);
    for seed in 0..SEEDS {
        let smoothing = Smoothing::gaussian(1.0).estimator(Score).samples(samples).sampler(sampler).seed(seed);
        for (sum, slope) in sums.iter_mut().zip(smoothing.estimate(&loss, &vec![0.0; inputs])?.gradient) {
            (*sum, squares) = (*sum + slope, squares + slope * slope);
        }
    }
    Ok((squares - sums.iter().map(|sum| sum * sum).sum::<f64>() / SEEDS as f64) / (SEEDS - 1) as f64)
}

fn main() -> Result<()> {
    println!(
        "Each cell has a flat jump, a curved jump and a smooth loss.\ninputs{}",
        SAMPLES.map(|n| format!("{n:>20}")).concat()
    );
    for inputs in [1, 2, 3, 8, 32, 128] {
        print!("{inputs:>6}");
        for samples in SAMPLES {
            let mut gains = Vec::new();
            for loss in [wall, ball, waves] {
                let [mirrored, qmc] =
                    [Sampler::Mirrored, Sampler::Qmc].map(|with| variance(loss, inputs, samples, with));
                let gain = mirrored? / qmc?;
                gains.push(format!("{gain:.*}", usize::from(gain < 10.0) + usize::from(gain < 2.0)));
            }
            print!("{:>20}", gains.join(" "));
        }
        println!();
    }
    Ok(())
}
