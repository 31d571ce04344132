//! Reading what an outside program printed.

/// What went wrong with a program, and at which point.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(super) struct Fault {
    pub index: usize,
    pub problem: String,
    /// How many numbers its first line had, if that is what is wrong.
    pub outputs: Option<usize>,
}

pub(super) fn fault(index: usize, problem: impl Into<String>) -> Fault {
    Fault { index, problem: problem.into(), outputs: None }
}

/// A number as Rust, C, Python or Fortran prints it.
fn number(word: &str) -> Option<f64> {
    word.parse().or_else(|_| word.replacen(['D', 'd'], "e", 1).parse()).ok()
}

/// A line without its comment. A `#` within a word starts none, or the `1.#INF` of old C libraries would read as 1.
fn content(line: &str) -> &str {
    // A program that joins the output of several others repeats their byte-order marks.
    let line = line.trim_start_matches('\u{feff}');
    let starts_word = |&place: &usize| line[..place].chars().next_back().is_none_or(char::is_whitespace);
    line[..line.match_indices('#').map(|(place, _)| place).find(starts_word).unwrap_or(line.len())].trim()
}

/// The lines that are neither blank nor comments.
fn answers(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(content).filter(|line| !line.is_empty())
}

pub(super) fn count_answers(printed: &[u8]) -> usize {
    answers(&String::from_utf8_lossy(printed)).count()
}

/// Fills `rows` with `outputs` numbers from each line.
pub(super) fn parse(printed: &[u8], outputs: usize, rows: &mut [f64]) -> Result<(), Fault> {
    if matches!(printed, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, _, ..]) {
        return Err(fault(0, "printed UTF-16 or binary data; let it print ASCII or UTF-8 text"));
    }
    let text = String::from_utf8_lossy(printed);
    let expected = rows.len() / outputs;
    let mut lines = answers(&text);
    for (index, row) in rows.chunks_mut(outputs).enumerate() {
        let line = lines.next().ok_or_else(|| fault(index, format!("answered {index} of {expected} points")))?;
        let shown = || line.chars().take(80).collect::<String>();
        let Some(numbers) = line.split_whitespace().map(number).collect::<Option<Vec<f64>>>() else {
            let problem =
                format!("printed `{}`, which is not numbers with a decimal point, separated by spaces", shown());
            return Err(fault(index, problem));
        };
        if numbers.len() != outputs {
            let problem = format!("printed {} numbers, `{}`, in place of {outputs}", numbers.len(), shown());
            return Err(Fault { index, problem, outputs: (index == 0).then_some(numbers.len()) });
        }
        row.copy_from_slice(&numbers);
    }
    match lines.count() {
        0 => Ok(()),
        extra => Err(fault(0, format!("printed {} lines for {expected} points", expected + extra))),
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::parse;

    fn two_by_two(printed: &[u8]) -> Result<[f64; 4], String> {
        let mut rows = [f64::NAN; 4];
        parse(printed, 2, &mut rows).map(|()| rows).map_err(|fault| fault.problem)
    }

    #[test]
    fn output_as_programs_print_it_is_the_same_numbers() {
        for printed in [
            "1.0 -0.25\n300.0 0.5\n",
            "\u{feff}1 -.25\r\n\r\n\u{feff}300. +0.5",
            "# résultats\n  1e0\t-2.5E-1  # the first\n\n3e+002 5e-1 #\n# done\n",
            "0.1D+01 -0.25d0\r3.0D2 0.5\r",
        ] {
            assert_eq!(two_by_two(printed.as_bytes()), Ok([1.0, -0.25, 300.0, 0.5]), "{printed:?}");
        }
        assert_eq!(two_by_two(b"# caf\xe9, in Latin-1\n1 2\n3 4"), Ok([1.0, 2.0, 3.0, 4.0]));
    }

    #[test]
    fn what_is_ambiguous_is_named() {
        let wide: Vec<u8> = "1 2\n3 4\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let cases: [(&[u8], &str); 8] = [
            (b"1 1.#INF\n3 4", "`1 1.#INF`"),
            (b"1,5 2\n3 4", "`1,5 2`, which is not numbers with a decimal point"),
            (b"1,2\n3,4", "separated by spaces"),
            (b"loading\n1 2\n3 4", "`loading`"),
            (b"1 2\n3", "printed 1 numbers, `3`, in place of 2"),
            (b"1 2\n", "answered 1 of 2"),
            (b"1 2\n3 4\n5 6", "printed 3 lines for 2"),
            (&wide, "UTF-16"),
        ];
        for (printed, message) in cases {
            let problem = two_by_two(printed).unwrap_err();
            assert!(problem.contains(message), "{problem}");
        }
    }

    #[test]
    fn damaged_output_is_an_error_or_fills_every_row() {
        const BYTES: &[u8] = b"0123456789+-.,eED# \t\r\n\0\xef\xbb\xbf\xff";
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let mut printed = b"1.5 -2e3\n# note\n30 4.25\n".to_vec();
            for _ in 0..random.random_range(1..5) {
                let place = random.random_range(0..printed.len());
                printed[place] = BYTES[random.random_range(0..BYTES.len())];
            }
            if let Ok(rows) = two_by_two(&printed) {
                assert!(rows.iter().all(|number| !number.is_nan()), "{printed:?}");
                accepted += 1;
            }
        }
        assert!((1000..19_000).contains(&accepted), "{accepted}");
    }
}
