//! The text form: it keeps every program, and a damaged text is refused or is a program that the passes can take.

use mollifier_ir::{Builder, Cause, Data, MAX_INSTRUCTIONS, Place, Program, Reason, cuda, passes};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

/// Has an operation of each form.
const TEXT: &str = r#"inputs 2
integers 1 0 -1 3
reals 0.5 -0.0 1e300
reason "a b.py":3:5 lap_limit
reason "é.py":4:1 "it is \"low\""
%0 = int 0
%1 = input %0
%2 = real 1.5
%3 = less %2 %1
mark comparison %2 %1 %3 @ "é.py":2:8
%4 = array real 4
%5 = array real 4
%6 = array real 4
%7 = int_data %0
%8 = real_data %7
store %4 %7 %1
gather 4 constants %5 %0 %4 %0
product 2 2 2 a_transposed subtracts %6 %0 %6 %0 %4 %0 %5 %0
factorize 2 detached %5 %0 %6 %0
solve 2 %4 %0 %4 %0 %5 %0 %6 %0
copy 2 %5 %0 %4 %0
clear 1 %6 %7
%9 = lap_limit
%10 = mask true
%19 %20 = loop %9 %10 %8 @ "a b.py":3:5 { %11 %12 %13
  %14 = normal %11
  %17 = if %3 {
    %15 = load %5 %7
    %16 = pow %15 %14
    yield %16
  } {
    yield %13
  }
  %18 = less_eq %17 %2
  yield %18 %17
}
fail %19 %0
%21 = floor %20
mark floor %20 @ "é.py":9:1
%22 = to_int %21
%23 = int_mod %22 %7
%24 = to_real %23
%25 = select %3 %24 %20
yield %25
"#;

#[test]
fn a_text_comes_back_as_it_was_written() {
    for text in [TEXT.to_owned(), TEXT.replace('\n', " \r\n\r\n"), TEXT.replace(" %", "\t%")] {
        assert_eq!(text.parse::<Program>().unwrap().to_string(), TEXT);
    }
}

#[test]
fn any_number_and_any_message_keeps_its_bits() {
    let mut random = Random::seed_from_u64(1);
    let letters = ['"', '\\', 'n', '\n', '\r', '\t', ' ', ':', '%', '{', '@', 'é', '\u{2028}', '\0'];
    for _ in 0..500 {
        let [file, message] =
            [(); 2].map(|()| (0..6).map(|_| letters.choose(&mut random).unwrap()).collect::<String>());
        let numbers = (0..8).map(|_| f64::from_bits(random.random())).filter(|number| !number.is_nan());
        let reals: Vec<f64> = numbers.chain([-0.0, f64::NEG_INFINITY, 5e-324]).collect();
        let place = Place::new(&file, random.random(), random.random());
        let reasons = vec![Reason { cause: Cause::Message(message), place }];
        let data = Data { integers: vec![random.random(), i32::MIN], reals, reasons, ..Data::default() };
        let mut builder = Builder::default();
        builder.place = Some(place);
        builder.int(random.random());
        let outputs = data.reals.iter().map(|&number| builder.real(number)).collect();
        let program = builder.finish(0, outputs, data).unwrap();
        assert_eq!(format!("{:?}", program.to_string().parse::<Program>().unwrap()), format!("{program:?}"));
    }
}

fn damaged(random: &mut Random) -> String {
    let is_by_line = random.random_bool(0.2);
    let whole: Vec<&str> = TEXT.split_inclusive(if is_by_line { &['\n'][..] } else { &[' ', '\n'] }).collect();
    let odd = ["", "0", "-1", "3", "4294967296", "9223372036854775807", "18446744073709551615", "NaN", "%", "\"", "{"];
    let at = random.random_range(0..whole.len());
    // Few changes pass the verifier, unless a value takes the place of a value.
    let is_alike = |word: &&str| word.starts_with('%') == whole[at].starts_with('%');
    let others: Vec<&str> = whole.iter().copied().filter(is_alike).collect();
    let word = if random.random_bool(0.3) { &odd[..] } else { &others }.choose(random).unwrap().trim_end();
    [&whole[..at].concat(), word, &whole[at][whole[at].len() - 1..], &whole[at + 1..].concat()].concat()
}

#[test]
fn a_damaged_text_is_refused_with_its_line_or_passes_every_pass() {
    let mut random = Random::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..4_000 {
        let text = damaged(&mut random);
        let program: Program = match text.parse() {
            Ok(program) => program,
            Err(error) => {
                let starts = ["in line ", "in `", "in a yield: %", "the output %", "it has "];
                assert!(starts.iter().any(|start| error.message.starts_with(start)), "{error}");
                continue;
            }
        };
        accepted += 1;
        let printed = program.to_string();
        assert_eq!(printed.parse::<Program>().unwrap().to_string(), printed);
        // Each may refuse, but none may panic.
        let derivatives = [passes::forward(program.clone(), 1), passes::reverse(program.clone())];
        for made in derivatives.into_iter().flatten().chain([passes::values(program)]) {
            cuda::lower(&made).ok();
        }
    }
    assert!((200..2_000).contains(&accepted), "{accepted}");
}

#[test]
fn a_text_that_is_cut_short_is_refused() {
    for (end, _) in TEXT[..TEXT.rfind("yield").unwrap()].char_indices() {
        let error = TEXT[..end].parse::<Program>().unwrap_err();
        assert!(error.message.starts_with("in line "), "{error}");
    }
}

#[test]
fn reading_stops_at_the_limits_of_size() {
    let refusal = |text: String| text.parse::<Program>().unwrap_err().message;
    let long = refusal("push\n".repeat(2 * MAX_INSTRUCTIONS));
    assert_eq!(long, "in line 2097153: the program passes the limit of 2097152 instructions");
    assert_eq!(refusal(String::from_utf8(vec![0; (1 << 30) + 1]).unwrap()), "its text passes the limit of 1 GiB");
}
