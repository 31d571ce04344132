//! The values of flags: lists, counts and times.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

/// Counts may be written as floats, which hold every whole number up to this.
const MOST_COUNT: u64 = 1 << 53;

/// Values separated by commas. They may be in brackets, as points are printed, and then spaces will do, as in NumPy.
#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<T>);

impl<T: FromStr<Err: Display>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let within = |[open, close]: [char; 2]| text.trim().strip_prefix(open)?.strip_suffix(close);
        let words: Vec<&str> = match within(['[', ']']).or_else(|| within(['(', ')'])) {
            Some(inner) if inner.ends_with(" more") => {
                return Err("is only the start of a list; `--json` prints all of it".to_owned());
            }
            Some(inner) if !inner.contains(',') && !inner.trim().is_empty() => inner.split_whitespace().collect(),
            inner => inner.unwrap_or(text).split(',').collect(),
        };
        let item =
            |word: &str| word.trim().parse().map_err(|error| format!("`{word}`: {error}; separate values by commas"));
        words.into_iter().map(item).collect::<Result<_, _>>().map(Self)
    }
}

pub fn pairs(text: &str) -> Result<List<[f64; 2]>, String> {
    match text.parse::<List<f64>>()?.0.as_chunks() {
        (pairs, []) => Ok(List(pairs.to_vec())),
        _ => Err("must be pairs of a least and a greatest value".to_owned()),
    }
}

/// A positive whole number, also as `1e6` or `1_000_000`.
pub fn count(text: &str) -> Result<u64, String> {
    at_most(text, MOST_COUNT)?.filter(|&count| count > 0).ok_or_else(|| "must be a positive whole number".to_owned())
}

/// A whole number from 0, in the same forms.
pub fn whole<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let number = at_most(text, u64::MAX)?.ok_or("must be a whole number from 0")?;
    number.try_into().map_err(|_| "is too large".to_owned())
}

/// `None` if the text is not a whole number from 0, and an error if it is too large.
fn at_most(text: &str, most: u64) -> Result<Option<u64>, String> {
    let text = text.replace('_', "");
    let too_large = || format!("is too large: no value above {most} is read");
    if let Ok(exact) = text.parse::<u64>() {
        return if exact <= most { Ok(Some(exact)) } else { Err(too_large()) };
    }
    match text.parse::<f64>() {
        Ok(number) if number >= most as f64 => Err(too_large()),
        Ok(number) if number >= MOST_COUNT as f64 => Err("is too large for this form; write out its digits".to_owned()),
        Ok(number) if number >= 0.0 && number.fract() == 0.0 => Ok(Some(number as u64)),
        _ => Ok(None),
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    match Duration::try_from_secs_f64(seconds.ok_or("must be a positive number of seconds")?) {
        Ok(Duration::ZERO) => Err("is too small: it is less than a nanosecond".to_owned()),
        Ok(duration) => Ok(duration),
        Err(_) => Err("is too large; leave the flag out to wait without a limit".to_owned()),
    }
}
