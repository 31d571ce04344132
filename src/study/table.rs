//! Text tables of numbers.

/// A table whose first and last columns are text, and whose others are numbers.
pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let header: Vec<String> = header.iter().map(|&title| title.to_owned()).collect();
    let last = header.len() - 1;
    let rows: Vec<Vec<String>> = [header].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..=last).map(width).collect();
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            let is_text = column == 0 || column == last;
            line += &if is_text { format!(" {cell:<width$} ") } else { format!(" {cell:>width$} ") };
        }
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The length of a gradient, without its absent entries.
pub fn length(numbers: &[f64]) -> f64 {
    numbers.iter().filter(|number| !number.is_nan()).fold(0.0, |length: f64, number| length.hypot(*number))
}

/// Numbers with five digits of `scale`, so that columns line up. One that is below the last digit gets an exponent.
pub fn fixed(numbers: &[f64], scale: f64) -> String {
    let decimals = 4 - if scale > 0.0 { scale.log10().floor() as i32 } else { 0 };
    let show = |&number: &f64| match usize::try_from(decimals) {
        _ if number.is_nan() => "absent".to_owned(),
        Ok(decimals @ ..10) if number != 0.0 && number.abs() < 0.1f64.powi(decimals as i32) => {
            format!("{number:>0$.1e}", decimals + 4)
        }
        Ok(decimals @ ..10) if number.abs() < 1e6 => format!("{number:>0$.decimals$}", decimals + 4),
        _ => format!("{number:>10.3e}"),
    };
    numbers.iter().map(show).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::{fixed, table};

    #[test]
    fn text_is_aligned_left_and_numbers_right() {
        let rows = [["score", "3µs", "agrees"], ["auto", "12.5ms", ""]].map(|row| row.map(String::from).to_vec());
        let lines = [" name     time", " score     3µs  agrees", " auto   12.5ms"];
        assert_eq!(table(&["name", "time", ""], rows.into_iter()), lines.join("\n"));
    }

    #[test]
    fn only_zero_is_printed_as_zero() {
        assert_eq!(fixed(&[12.3456, 0.0, 0.002], 12.0), " 12.346   0.000   0.002");
        assert_eq!(fixed(&[4e-4, -3.12e-17], 12.0), " 4.0e-4 -3.1e-17");
        assert_eq!(fixed(&[0.3], 50_000.0), "3.0e-1");
        assert_eq!(fixed(&[1e-5], 0.0), "  1.0e-5");
    }
}
