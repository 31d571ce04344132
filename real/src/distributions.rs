//! Draws that have parameters, each with the derivatives of its log-likelihood.

use std::panic::Location;

use mollifier_macros::{branchy, inlined};

use crate::backend::{Draw, Machine, Site};
use crate::backends::scoring::{Role, Score, Source};
use crate::{Backend, Context, Count, IntoReal, Mask, Real};

/// A count is drawn in pieces whose chance of 0 is at least e⁻⁴⁵, which single precision holds.
const POISSON_PIECE: f64 = 30.0;
const BINOMIAL_PIECE: f64 = 64.0;
/// A search ends at a term below this share of the sum, which rounding might keep from ever reaching the draw.
const NEGLIGIBLE: f64 = 1e-18;

type Plain<B> = Real<<B as crate::backend::Arithmetic>::Plain>;

#[inlined]
impl Source {
    #[track_caller]
    fn discrete() -> Self {
        Self { site: Location::caller(), is_continuous: false }
    }

    #[track_caller]
    fn continuous() -> Self {
        Self { site: Location::caller(), is_continuous: true }
    }

    /// The parameter as the draw is to take it.
    fn parameter<B: Backend>(self, parameter: Real<B>) -> Real<B> {
        Real(parameter.0.report(Role::Parameter(self)))
    }

    fn score<B: Backend>(self, parameter: Real<B>, Score { partial, innovation, slope }: Score<Plain<B>>) {
        parameter.0.report(Role::Scored(self, Score { partial: partial.0, innovation: innovation.0, slope: slope.0 }));
    }
}

/// A uniform number whose comparisons are no draws of their own.
#[inline(always)]
fn inner_uniform<B: Backend>() -> Real<B> {
    Real(B::from_plain(B::Plain::draw(Draw::Uniform)))
}

/// `left < right`, as a condition at the user's call.
#[inline(always)]
fn less<B: Backend>(site: Site, left: Real<B>, right: Real<B>) -> Mask<B> {
    let outcome = left.0.plain().less(right.0.plain());
    if B::is_recording() {
        B::observe(site, left.0, right.0, outcome);
    }
    Mask(outcome)
}

/// `left ≤ right`, where the outcome makes no jump.
#[inline(always)]
fn at_most<B: Backend>(left: impl IntoReal<B>, right: impl IntoReal<B>) -> Mask<B> {
    Mask(left.into_real().0.plain().less_eq(right.into_real().0.plain()))
}

#[inline(always)]
fn require<B: Backend>(site: Site, holds: Mask<B>, message: &str) {
    if let Some(scope) = B::Plain::enter((!holds).0) {
        B::Plain::fail(site, &message);
        B::Plain::leave(scope);
    }
}

/// A count whose chance of 0 is `first`, and whose chance of `k + 1` is `(rate − decay·k)/(k + 1)` times that of `k`.
#[branchy]
fn invert<B: Backend>(site: Site, first: Real<B>, rate: Real<B>, decay: Real<B>) -> Real<B> {
    let uniform = inner_uniform::<B>();
    let mut total: Real<B> = first;
    let mut next: Real<B> = first * rate;
    let mut count: Real<B> = 0.0.into();
    while less(site, total, uniform) & !at_most(next, NEGLIGIBLE * total) {
        total += next;
        count += 1.0;
        next *= (rate - decay * count) / (count + 1.0);
    }
    count
}

#[branchy]
fn poisson<B: Backend>(site: Site, mean: Real<B>) -> Real<B> {
    let mut left: Real<B> = mean;
    let mut count: Real<B> = 0.0.into();
    let mut has_more: Mask<B> = true.into();
    while has_more {
        let piece = left.min(POISSON_PIECE);
        count += invert(site, (-piece).exp(), piece, 0.0.into());
        has_more = less(site, POISSON_PIECE.into(), left);
        left -= POISSON_PIECE;
    }
    count
}

#[branchy]
fn binomial<B: Backend>(site: Site, trials: Real<B>, probability: Real<B>) -> Real<B> {
    let is_mirrored = less(site, 0.5.into(), probability);
    let rare = is_mirrored.select(1.0 - probability, probability);
    let odds = rare / (1.0 - rare);
    let mut left: Real<B> = trials;
    let mut count: Real<B> = 0.0.into();
    while at_most(1.0, left) {
        let piece = left.min(BINOMIAL_PIECE);
        count += invert(site, (piece * (-rare).ln_1p()).exp(), piece * odds, odds);
        left -= BINOMIAL_PIECE;
    }
    is_mirrored.select(trials - count, count)
}

#[branchy]
fn categorical<B: Backend, T: IntoReal<B>>(source: Source, weights: &[T]) -> Real<B> {
    let mut total: Real<B> = 0.0.into();
    let mut are_valid: Mask<B> = true.into();
    for weight in weights {
        total += source.parameter(weight.into_real());
        are_valid &= at_most(0.0, weight);
    }
    let is_distribution = are_valid & !at_most(total, 0.0) & !at_most(f64::INFINITY, total);
    require(source.site, is_distribution, "`categorical` needs finite weights, none negative and not all 0");
    let point = inner_uniform::<B>() * total;
    let mut bound: Real<B> = 0.0.into();
    let mut index: Real<B> = 0.0.into();
    for weight in &weights[..weights.len().saturating_sub(1)] {
        bound += source.parameter(weight.into_real());
        index += Real::from(less(source.site, bound, point));
    }
    index
}

#[inlined]
impl<B: Backend> Context<B> {
    /// True with this probability, which must lie in `[0, 1]`.
    #[track_caller]
    pub fn bernoulli(&self, probability: impl IntoReal<B>) -> Mask<B> {
        let is_valid = at_most(0.0, probability) & at_most(probability, 1.0);
        require(Location::caller(), is_valid, "`bernoulli` needs a probability from 0 to 1");
        self.uniform().lt_mask(probability.into_real())
    }

    /// An index into `weights`, with chances in proportion to them. They need not add up to 1.
    #[track_caller]
    pub fn categorical(&self, weights: &[impl IntoReal<B>]) -> Count<B> {
        let source = Source::discrete();
        let index = categorical(source, weights);
        if const { B::CAN_SCORE } && B::is_scoring() {
            let numbered = || (0..).map(f64::from).zip(weights.iter().map(|weight| weight.into_real()));
            let total: Plain<B> = numbered().map(|(_, weight)| weight.detach()).sum();
            let mean = numbered().map(|(i, weight)| i * weight.detach()).sum::<Plain<B>>() / total;
            for (i, weight) in numbered() {
                let is_chosen = Real::from(index.detach().eq_mask(i.into()));
                let partial = is_chosen / weight.detach() - 1.0 / total;
                source.score(weight, Score { partial, innovation: is_chosen * (i - mean), slope: (i - mean) / total });
            }
        }
        Count(index)
    }

    /// The successes in `trials` independent trials with this probability. It takes time in proportion to the trials.
    #[track_caller]
    pub fn binomial(&self, trials: impl Into<Count<B>>, probability: impl IntoReal<B>) -> Count<B> {
        let source = Source::discrete();
        let trials = trials.into().0;
        let probability = probability.into_real();
        let is_valid = at_most(0.0, trials) & at_most(0.0, probability) & at_most(probability, 1.0);
        require(source.site, is_valid, "`binomial` needs a probability from 0 to 1, and trials that are not negative");
        let count = binomial(source.site, trials, source.parameter(probability));
        if const { B::CAN_SCORE } && B::is_scoring() {
            let [n, p] = [trials, probability].map(Real::detach);
            let innovation = count.detach() - n * p;
            let partial = n.eq_mask(0.0.into()).select(0.0, innovation / (p * (1.0 - p)));
            source.score(probability, Score { partial, innovation, slope: n });
        }
        Count(count)
    }

    /// A Poisson count with this mean. It takes time in proportion to the mean.
    #[track_caller]
    pub fn poisson(&self, mean: impl IntoReal<B>) -> Count<B> {
        let source = Source::discrete();
        let mean = mean.into_real();
        let is_valid = at_most(0.0, mean) & !at_most(f64::INFINITY, mean);
        require(source.site, is_valid, "`poisson` needs a finite mean that is not negative");
        let count = poisson(source.site, source.parameter(mean));
        if const { B::CAN_SCORE } && B::is_scoring() {
            let innovation = count.detach() - mean.detach();
            source.score(mean, Score { partial: innovation / mean.detach(), innovation, slope: 1.0.into() });
        }
        Count(count)
    }

    /// An exponential number with mean `1/rate`.
    #[track_caller]
    pub fn exponential(&self, rate: impl IntoReal<B>) -> Real<B> {
        let standard = -inner_uniform::<B>().ln();
        if !B::is_scoring() {
            return standard / rate;
        }
        let source = Source::continuous();
        let rate = rate.into_real();
        let mean = 1.0 / rate.detach();
        let innovation = (standard.detach() - 1.0) * mean;
        source.score(rate, Score { partial: -innovation, innovation, slope: -mean * mean });
        standard / source.parameter(rate)
    }

    /// A normal number with this mean and standard deviation.
    #[track_caller]
    pub fn gaussian(&self, mean: impl IntoReal<B>, deviation: impl IntoReal<B>) -> Real<B> {
        let source = Source::continuous();
        let mean = mean.into_real();
        let deviation = deviation.into_real();
        require(source.site, at_most(0.0, deviation), "`gaussian` needs a standard deviation that is not negative");
        let standard = self.normal();
        if const { B::CAN_SCORE } && B::is_scoring() {
            let [z, scale] = [standard, deviation].map(Real::detach);
            let zero = Real::default();
            source.score(mean, Score { partial: z / scale, innovation: z * scale, slope: 1.0.into() });
            source.score(deviation, Score { partial: (z * z - 1.0) / scale, innovation: zero, slope: zero });
        }
        source.parameter(mean) + source.parameter(deviation) * standard
    }
}
