//! How much work one launch takes. It follows the clock, and so must never change a result.

use std::time::Duration;

/// A launch should take about this long. Then progress shows and cancelling is quick, a display's watchdog, which allows
/// two seconds, stays quiet, and the gaps between launches cost next to nothing.
const TARGET: Duration = Duration::from_millis(50);
/// One quick launch may have had easy samples, so the next is at most this many times as large.
const MOST_GROWTH: f64 = 8.0;
/// These fill the largest GPU many times over.
const MOST_BLOCKS: usize = 1 << 12;

/// The size of a kernel's next launch. In a *round*, each thread of one block takes one unit or point.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// One for each multiprocessor. Fewer blocks would not end sooner.
    least_blocks: usize,
    rounds: f64,
}

impl Pace {
    pub fn new(multiprocessors: usize) -> Self {
        Self { least_blocks: multiprocessors.min(MOST_BLOCKS), rounds: 0.0 }
    }

    /// The most blocks for a launch in which each takes so many rounds.
    pub fn blocks(&self, rounds_each: usize) -> usize {
        (self.rounds as usize / rounds_each).clamp(self.least_blocks, MOST_BLOCKS)
    }

    /// Learns from a launch of so many rounds in all. A small one that was quick lowers nothing.
    pub fn note(&mut self, rounds: usize, time: Duration) {
        let fitting = rounds as f64 * TARGET.div_duration_f64(time).min(MOST_GROWTH);
        self.rounds = if time > TARGET { fitting } else { fitting.max(self.rounds) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_grow_and_shrink_towards_the_target() {
        let mut pace = Pace::new(10);
        let mut launch = |milliseconds_each: f64| {
            let blocks = pace.blocks(2);
            pace.note(2 * blocks, Duration::from_secs_f64(blocks as f64 * milliseconds_each / 1000.0));
            blocks
        };
        let expected = [10, 80, 640, 714, 714, 71, 10];
        assert_eq!([0.07, 0.07, 0.07, 0.07, 0.7, 70.0, 70.0].map(&mut launch), expected);
    }
}
