//! Numbers and lists in sentences.

use std::fmt;

/// A number to three significant digits, or to the precision that is asked for.
pub struct Short(pub f64);

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded: f64 = format!("{:.*e}", f.precision().unwrap_or(3) - 1, self.0).parse().unwrap_or(self.0);
        match rounded.abs() {
            size if size.is_nan() => f.write_str("absent"),
            0.0 => f.write_str("0"),
            0.001..1e6 => write!(f, "{rounded}"),
            _ => write!(f, "{rounded:e}"),
        }
    }
}

impl fmt::Debug for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// "1 input", "2 inputs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b and c".
pub fn in_words(items: impl IntoIterator<Item = String>) -> String {
    match &items.into_iter().collect::<Vec<_>>()[..] {
        [] => "none".to_owned(),
        [one] => one.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// "is 2 for all", or "is from 1 (a and b) to 3 (c)". Values that are shown alike are a tie, and all are named.
pub fn spread(values: &[(&str, f64)], show: &dyn Fn(f64) -> String) -> String {
    let [least, greatest] = crate::axis::extent(values.iter().map(|&(_, value)| value)).map(show);
    let holders = |shown: &str| {
        in_words(values.iter().filter(|&&(_, value)| show(value) == shown).map(|&(name, _)| name.to_owned()))
    };
    match values {
        [(name, _)] => format!("is {least} ({name})"),
        _ if least == greatest => format!("is {least} for all"),
        _ => format!("is from {least} ({}) to {greatest} ({})", holders(&least), holders(&greatest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_names_all_who_are_in_it() {
        let show = |value: f64| Short(value).to_string();
        let values = [("a", 1.0001), ("b", 3.0), ("c", 1.0), ("d", 2.0)];
        assert_eq!(spread(&values, &show), "is from 1 (a and c) to 3 (b)");
        assert_eq!(spread(&[values[0], values[2]], &show), "is 1 for all");
    }
}
