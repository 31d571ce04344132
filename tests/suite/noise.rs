//! Correlated noise, and the families other than the Gaussian.

use mollifier::estimators::{Estimator, Plan, Run, Score, by_name};
use mollifier::{
    Estimate, Optimizer, Real, Result, Sampler, Scalar, Search, Sigma, Smoothing, WithGradient, scalar_program,
};
use statrs::distribution::{Continuous, ContinuousCDF, Laplace};

use crate::examples::argmax::one_hot;
use crate::examples::own_estimator::OneSided;
use crate::support::{assert_calibrated, assert_covers, assert_error, density, named, over_seeds};

#[test]
fn a_full_covariance_smooths_a_half_space_by_its_variance_along_the_normal() {
    fn half_space<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(x[0] - 2.0 * x[1] + x[2] > 0.0) + x[2]
    }
    let covariance = [1.0, 0.6, 0.0, 0.6, 0.5, -0.1, 0.0, -0.1, 0.3];
    let spread = (1.0f64 + 4.0 * 0.5 + 0.3 - 4.0 * 0.6 + 4.0 * 0.1).sqrt();
    let slope = density(0.4 / spread) / spread;
    for estimator in named("score difference least-squares corrected crossing auto") {
        let smoothing = Smoothing::correlated(&covariance).samples(40_000).estimator(estimator);
        let estimate = smoothing.estimate(&scalar_program!(half_space), &[0.4, 0.0, 0.0]).unwrap();
        assert_covers(
            &estimate,
            &[slope, -2.0 * slope, slope + 1.0],
            if estimate.estimator == "difference" { 0.02 } else { 0.0 },
        );
    }
    for (name, bias) in [("score", 0.0), ("difference", 0.02), ("least-squares", 0.01), ("corrected", 0.0)] {
        let smoothing = Smoothing::correlated(&covariance).estimator(by_name(name).unwrap());
        let truth = [slope, -2.0 * slope, slope + 1.0];
        assert_calibrated(&smoothing, &scalar_program!(half_space), &[0.4, 0.0, 0.0], &truth, bias);
    }
}

#[test]
fn gumbel_noise_turns_an_argmax_into_a_softmax() {
    let (point, scale) = ([1.0, 0.8, 0.1], 0.5);
    let weights = point.map(|x: f64| (x / scale).exp());
    let p = weights.map(|weight| weight / weights.iter().sum::<f64>());
    let jacobian: Vec<f64> =
        (0..9).map(|entry| p[entry / 3] * (f64::from(entry / 3 == entry % 3) - p[entry % 3]) / scale).collect();
    for sampler in [Sampler::Independent, Sampler::Qmc] {
        let estimate = Smoothing::gumbel(scale).samples(40_000).sampler(sampler).estimate(&one_hot, &point).unwrap();
        assert_covers(&estimate, &jacobian, 0.0);
        (0..3)
            .for_each(|k| assert!((estimate.values[k] - p[k]).abs() < 6.0 * estimate.value_std_error[k], "{estimate}"));
        assert_calibrated(
            &Smoothing::gumbel(scale).sampler(sampler).estimator(Score),
            &one_hot,
            &point,
            &jacobian,
            0.0,
        );
    }
}

/// A symmetric family, with the distribution function, its inverse and the density of its standard noise.
struct Family {
    name: &'static str,
    smoothing: fn(Sigma) -> Smoothing,
    cdf: fn(f64) -> f64,
    quantile: fn(f64) -> f64,
    pdf: fn(f64) -> f64,
}

const SYMMETRIC: [Family; 2] = [
    Family {
        name: "logistic",
        smoothing: Smoothing::logistic,
        cdf: |z| 1.0 / (1.0 + (-z).exp()),
        quantile: |p| (p / (1.0 - p)).ln(),
        pdf: |z| (-z).exp() / (1.0 + (-z).exp()).powi(2),
    },
    Family {
        name: "laplace",
        smoothing: Smoothing::laplace,
        cdf: |z| Laplace::new(0.0, 1.0).unwrap().cdf(z),
        quantile: |p| Laplace::new(0.0, 1.0).unwrap().inverse_cdf(p),
        pdf: |z| Laplace::new(0.0, 1.0).unwrap().pdf(z),
    },
];

fn orthant(x: &[f64]) -> f64 {
    f64::from(x.iter().all(|&x| x > 0.0))
}

#[test]
fn symmetric_noise_smooths_an_orthant_into_a_product_of_distribution_functions() {
    for (family, inputs) in SYMMETRIC.iter().flat_map(|family| [1, 2, 3].map(|inputs| (family, inputs))) {
        let point = &[0.2, -0.1, 1.5][..inputs];
        let scales = &[0.5, 0.3, 2.0][..inputs];
        let z = |j: usize| point[j] / scales[j];
        let value: f64 = (0..inputs).map(|j| (family.cdf)(z(j))).product();
        let gradient: Vec<f64> =
            (0..inputs).map(|j| value / (family.cdf)(z(j)) * (family.pdf)(z(j)) / scales[j]).collect();
        for sampler in [Sampler::Independent, Sampler::Mirrored, Sampler::Qmc] {
            let smoothing = (family.smoothing)(scales.into()).sampler(sampler);
            let estimate = smoothing.clone().samples(40_000).estimate(&orthant, point).unwrap();
            assert_covers(&estimate, &gradient, 0.0);
            assert!((estimate.value() - value).abs() < 6.0 * estimate.value_std_error[0], "{estimate}");
            assert_calibrated(&smoothing.estimator(Score), &orthant, point, &gradient, 0.0);
        }
    }
}

#[test]
fn under_symmetric_noise_the_slope_of_a_ramp_is_the_distribution_function() {
    let ramps = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        gradient.iter_mut().zip(x).for_each(|(slope, &x)| *slope = f64::from(x > 0.0));
        x.iter().map(|x| x.max(0.0)).sum::<f64>()
    });
    let point = [0.2, -0.4, 0.9];
    for family in &SYMMETRIC {
        for estimator in named("score pathwise difference bundled auto") {
            let bias = if estimator.name() == "difference" { 0.02 } else { 0.0 };
            let smoothing = (family.smoothing)(0.5.into()).estimator(estimator);
            assert_calibrated(&smoothing, &ramps, &point, &point.map(|x| (family.cdf)(x / 0.5)), bias);
        }
    }
}

/// Just inside the edge of a stratum of Sobol points, all replicates would usually miss a step alike.
#[test]
fn the_interval_at_a_step_covers_wherever_the_step_falls_among_the_strata() {
    const SEEDS: u64 = 200;
    let step = |x: &[f64]| f64::from(x[0] > 0.0);
    // At 1,024 samples a replicate has 16 strata in one dimension, and 64 in more.
    for (family, (inputs, strata)) in
        SYMMETRIC.iter().flat_map(|family| [(1, 16.0), (3, 64.0)].map(|size| (family, size)))
    {
        for place in [0.98, 3.0, 3.03, 3.5] {
            let x = -(family.quantile)(place / strata);
            let estimates = over_seeds(&(family.smoothing)(1.0.into()), &step, &vec![x; inputs], SEEDS);
            let covers = |[low, high]: [f64; 2]| (low..=high).contains(&(family.pdf)(x));
            let covered = estimates.iter().filter(|estimate| covers(estimate.interval[0])).count();
            // At 95% the count has the mean 190 and the standard error 3.1, so 178 is 4 of them away.
            assert!(covered >= 178, "{covered} with {} noise and {inputs} inputs, at {x}", family.name);
        }
    }
}

/// The mean of `f` times the score, or a plan with a control.
enum Own {
    AnyNoise,
    Controlled,
}

impl Estimator for Own {
    fn name(&self) -> &str {
        "own"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        if let Self::Controlled = self {
            let moments = run.sums(&Plan::new(run.samples()).score().control(&[1.0]))?;
            return Ok(Estimate::from_moments(&moments, &moments.score()));
        }
        let terms = run.units(run.samples(), 2, |unit, term| {
            let z = unit.noise();
            term[0] = unit.values(&unit.point(&z))?[0];
            unit.to_inputs(&[term[0] * unit.score(&z)[0]], &mut term[1..]);
            Ok(())
        })?;
        Ok(Estimate::new(&terms.slice(0..1), &terms.slice(1..2)))
    }
}

#[test]
fn an_estimator_of_ones_own_can_serve_every_family() {
    let z: f64 = 0.4;
    let symmetric = SYMMETRIC.map(|family| ((family.smoothing)(0.5.into()), (family.pdf)(z)));
    let others = [(Smoothing::gaussian(0.5), density(z)), (Smoothing::gumbel(0.5), (z - z.exp()).exp())];
    for (smoothing, density) in symmetric.into_iter().chain(others) {
        assert_calibrated(&smoothing.estimator(Own::AnyNoise), &orthant, &[0.5 * z], &[density / 0.5], 0.0);
    }
}

#[test]
fn what_needs_gaussian_noise_refuses_the_others_by_name() {
    fn step<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(x[0] > 0.0) + x[0]
    }
    let families = [
        ("gumbel", Smoothing::gumbel(1.0)),
        ("logistic", Smoothing::logistic(1.0)),
        ("laplace", Smoothing::laplace(1.0)),
    ];
    for (name, smoothing) in families {
        let built_in =
            named("least-squares corrected crossing").map(|estimator| smoothing.clone().estimator(estimator));
        let own = [smoothing.clone().estimator(OneSided), smoothing.clone().estimator(Own::Controlled)];
        for smoothing in built_in.chain(own) {
            assert_error(smoothing.estimate(&scalar_program!(step), &[0.1]), &["needs Gaussian noise", name]);
        }
    }
}

#[test]
fn a_saved_search_goes_on_with_its_own_family_only() {
    let bowl = |x: &[f64]| (x[0] - 3.0).abs().floor() + (x[1] + 1.0).powi(2);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("search.json");
    let optimizer = Optimizer::adaptive().budget(3000);
    for (family, other) in SYMMETRIC.iter().zip(SYMMETRIC.iter().rev()) {
        let smoothing = (family.smoothing)(0.5.into());
        let mut search = optimizer.search(&smoothing, &[-2.0, 1.5]).unwrap();
        for round in 0.. {
            if round == 3 {
                search.save(&path).unwrap();
                assert_error(Search::load(&path, &(other.smoothing)(0.5.into())), &[family.name, other.name]);
                search = Search::load(&path, &smoothing).unwrap();
            }
            if search.minimum().is_some() {
                break;
            }
            let values: Vec<f64> = search.ask().iter().map(bowl).collect();
            values.into_iter().enumerate().for_each(|(index, value)| search.tell(index, value).unwrap());
        }
        let direct = optimizer.minimize(&smoothing, &bowl, &[-2.0, 1.5]).unwrap();
        assert!(direct.loss < 0.01, "{direct:?}");
        assert_eq!(search.minimum().unwrap().x, direct.x);
    }
}
