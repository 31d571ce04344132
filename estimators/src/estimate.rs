//! The result of an estimator.

use std::fmt;

use mollifier_core::{Groups, Moments, Sampler, Warning, student_t};

use crate::doubts;
use crate::vector::norm;

/// The smoothed value and gradient of a loss, with error bars and the cost.
///
/// With several outputs, `gradient` and the fields beside it hold a row for each: a Jacobian. The derivative in an
/// unperturbed input of a loss without derivatives is absent: its entries are NaN, and [`Warning::Absent`] lists it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The estimator's name.
    pub estimator: String,
    /// What the estimator chose and why, if it had a choice.
    pub choice: Option<String>,
    /// The smoothed value of each output.
    pub values: Vec<f64>,
    /// The standard error of each value.
    pub value_std_error: Vec<f64>,
    /// The derivative in each input.
    pub gradient: Vec<f64>,
    /// The standard error of each derivative.
    pub std_error: Vec<f64>,
    /// A 95% interval for each derivative. It is wider than Student's where the samples may have missed something.
    pub interval: Vec<[f64; 2]>,
    /// The degrees of freedom of each standard error, for Student's t.
    pub degrees_of_freedom: Vec<f64>,
    /// The share of the first-order gradient, for [`Bundled`](crate::Bundled).
    pub alpha: Option<f64>,
    /// The sampler that placed the points, unless the estimator placed them itself.
    pub sampler: Option<Sampler>,
    /// How many points the estimate rests on.
    pub samples: u64,
    /// How often the loss was evaluated, pilots included.
    pub evaluations: u64,
    /// The evaluations, plus 3 for each gradient.
    pub cost: u64,
    /// The time that it all took, except for compiling a GPU kernel.
    pub seconds: f64,
    /// Whether the tolerance was met, if there was one.
    pub converged: Option<bool>,
    /// Reasons to doubt the estimate, and ways to get it cheaper.
    pub warnings: Vec<Warning>,
}

impl Estimate {
    /// The means and error bars of independent estimates. [`Smoothing`](crate::Smoothing) fills in the name and costs.
    pub fn new(values: &Groups, gradient: &Groups) -> Self {
        let estimate = Self::from_groups(values, gradient);
        if doubts::has_rare_groups(&estimate, gradient) { estimate.with_warning(Warning::RareEvents) } else { estimate }
    }

    /// [`new`](Self::new) without a warning.
    pub(crate) fn from_groups(values: &Groups, gradient: &Groups) -> Self {
        let (mean, (std_error, degrees_of_freedom)): (_, (Vec<_>, Vec<_>)) =
            (gradient.mean(), gradient.spread().into_iter().unzip());
        let reaches = std_error.iter().zip(&degrees_of_freedom).map(|(error, &degrees)| error * student_t(degrees));
        let interval = mean.iter().zip(reaches).map(|(mean, reach)| [mean - reach, mean + reach]).collect();
        Self {
            estimator: String::new(),
            choice: None,
            values: values.mean(),
            value_std_error: values.std_error(),
            warnings: Vec::new(),
            gradient: mean,
            std_error,
            interval,
            degrees_of_freedom,
            alpha: None,
            sampler: None,
            samples: 0,
            evaluations: 0,
            cost: 0,
            seconds: 0.0,
            converged: None,
        }
    }

    /// [`new`](Self::new) with the value, the sampler and the count of `moments`, and what their samples give reason to
    /// doubt. Where all samples agree, the interval allows for an event that none of them met.
    pub fn from_moments(moments: &Moments, gradient: &Groups) -> Self {
        let mut estimate = Self::from_spread(moments, gradient);
        let sigma = moments.setting().1;
        // An estimator of one's own may give any shape, which is refused later.
        if estimate.gradient.len() == estimate.values.len() * sigma.len() {
            let scales = doubts::scales_of(moments, &estimate);
            let unanimous = doubts::unanimous(&estimate, sigma, &scales);
            if moments.is_pathwise() {
                estimate.allow_for_unseen_kink(&unanimous, sigma, &scales);
            } else {
                estimate.allow_for_unseen(&unanimous, sigma, &scales);
            }
        }
        estimate
    }

    /// [`from_moments`](Self::from_moments) with intervals from the groups' spread alone.
    pub(crate) fn from_spread(moments: &Moments, gradient: &Groups) -> Self {
        Self::from_stages(moments, &moments.value(), gradient)
    }

    /// The same for pooled stages, of which `moments` are those of the last.
    pub(crate) fn from_stages(moments: &Moments, values: &Groups, gradient: &Groups) -> Self {
        let mut estimate = Self {
            sampler: Some(moments.sampler()),
            samples: moments.samples(),
            ..Self::from_groups(values, gradient)
        };
        if moments.is_flat() {
            return estimate.with_warning(Warning::Flat);
        }
        let scales = doubts::scales_of(moments, &estimate);
        let is_rare = if moments.spreads().values.is_empty() || scales.len() != estimate.values.len() {
            doubts::has_rare_groups(&estimate, gradient)
        } else {
            doubts::allow_for_kurtosis(&mut estimate, gradient.iter().len(), &moments.spreads().scored, &scales);
            doubts::has_rare_values(moments, &moments.spreads().scored, &scales)
                || !doubts::rare_slopes(moments, &scales).is_empty()
        };
        if is_rare {
            estimate.warn(Warning::RareEvents);
        }
        if !moments.is_pathwise() && doubts::is_lost_in_rounding(moments, &scales) {
            estimate.warn(Warning::Rounding);
        }
        estimate
    }

    /// Adds a warning, unless it is there.
    pub fn with_warning(mut self, warning: Warning) -> Self {
        self.warn(warning);
        self
    }

    pub(crate) fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The smoothed value of the first output.
    pub fn value(&self) -> f64 {
        self.values.first().copied().unwrap_or(f64::NAN)
    }

    /// The length of the error over that of the gradient. The error is read from the intervals, so that a standard
    /// error which is itself uncertain counts for more. A gradient of 0 gives infinity.
    pub fn relative_error(&self) -> f64 {
        let errors: Vec<f64> = self.interval.iter().map(|[low, high]| (high - low) / (2.0 * 1.96)).collect();
        let length = norm(&self.gradient);
        if length > 0.0 { norm(&errors) / length } else { f64::INFINITY }
    }
}

/// A number and its standard error, to two digits of the error.
pub(crate) fn with_error(number: f64, error: f64) -> String {
    let significant = |x: f64, digits: i32| if x == 0.0 { 0 } else { digits - 1 - x.abs().log10().floor() as i32 };
    if number.is_nan() {
        return "absent".to_owned();
    }
    let decimals = if error > 0.0 {
        significant(error, 2).min(significant(number.abs().max(error), 9))
    } else {
        significant(number, 6)
    };
    let shown = |x: f64, digits: usize| match decimals {
        _ if x == 0.0 => "0".to_owned(),
        -4..=9 => format!("{:.*}", decimals.max(0) as usize, x),
        _ => format!("{x:.digits$e}"),
    };
    if error > 0.0 && decimals < significant(error, 1) {
        // The number shows at most nine digits, and the error lies below the last.
        let number = if (-4..=9).contains(&decimals) { shown(number, 4) } else { format!("{number:.8e}") };
        return format!("{number} ± {error:.1e}");
    }
    if error > 0.0 { format!("{} ± {}", shown(number, 4), shown(error, 1)) } else { shown(number, 5) }
}

/// The first few numbers with their errors.
pub(crate) fn with_errors(numbers: &[f64], errors: &[f64]) -> String {
    const SHOWN: usize = 6;
    let shown: Vec<_> =
        numbers.iter().zip(errors).take(SHOWN).map(|(&number, &error)| with_error(number, error)).collect();
    if numbers.len() <= SHOWN {
        return format!("[{}]", shown.join(", "));
    }
    format!(
        "[{}, and {} more], length {}",
        shown.join(", "),
        numbers.len() - SHOWN,
        with_error(norm(numbers), norm(errors))
    )
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = (self.gradient.len() / self.values.len().max(1)).max(1);
        let rows = self.gradient.chunks(inputs).zip(self.std_error.chunks(inputs));
        for (k, ((gradient, errors), (&value, &error))) in
            rows.zip(self.values.iter().zip(&self.value_std_error)).enumerate()
        {
            let output = if self.values.len() == 1 { String::new() } else { format!(" {k}") };
            writeln!(f, "{:<11}{}", format!("value{output}"), with_error(value, error))?;
            writeln!(f, "{:<11}{}", format!("gradient{output}"), with_errors(gradient, errors))?;
        }
        write!(f, "estimator  {}", self.estimator)?;
        self.choice.iter().try_for_each(|choice| write!(f, ": {choice}"))?;
        self.alpha.iter().try_for_each(|alpha| write!(f, ", alpha {alpha:.3}"))?;
        write!(f, "\ncost       {} ({} evaluations", self.cost, self.evaluations)?;
        self.sampler.iter().try_for_each(|sampler| write!(f, ", {sampler} sampler"))?;
        write!(f, ") in {:.2?}", std::time::Duration::try_from_secs_f64(self.seconds).unwrap_or_default())?;
        if self.converged == Some(true) {
            write!(f, "\ntolerance  met: the relative error is {:.2e}", self.relative_error())?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning    {warning}"))
    }
}

#[cfg(test)]
mod tests {
    use super::with_error;

    #[test]
    fn numbers_show_the_digits_that_their_error_allows() {
        assert_eq!(with_error(12.312165, 0.0456), "12.312 ± 0.046");
        assert_eq!(with_error(4.0e6, 1234.0), "4000000 ± 1234");
        assert_eq!(with_error(6.0e-12, 2.0e-14), "6.0000e-12 ± 2.0e-14");
        assert_eq!(with_error(1.0, 3.0e-17), "1.00000000 ± 3.0e-17");
        assert_eq!(with_error(0.0, 0.0), "0");
        assert_eq!(with_error(f64::NAN, f64::NAN), "absent");
    }
}
