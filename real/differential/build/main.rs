//! Writes seeded random programs, and a plain `f64` twin of those and of the corpus.

mod generator;

use std::path::PathBuf;
use std::{env, fs};

/// The same source without the macro and without the generic number.
fn plain(source: &str) -> String {
    let lines = source.lines().filter(|line| !line.starts_with("use mollifier") && !line.starts_with("//!"));
    let edits = [
        ("#[branchy]", ""),
        (", Select)", ")"),
        ("Maybe<B, ", "Option<"),
        ("Real<B>", "f64"),
        ("Mask<B>", "bool"),
        ("Count<B>", "i64"),
        ("<B: Backend>", ""),
        (", B: Backend>", ">"),
        ("::<B>", ""),
        ("<B>", ""),
        (", B>", ">"),
    ];
    edits.iter().fold(lines.collect::<Vec<_>>().join("\n"), |text, (from, to)| text.replace(from, to))
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build\ncargo::rerun-if-changed=src/corpus.rs");
    println!("cargo::rerun-if-env-changed=MOLLIFIER_SEEDS");
    let chosen = env::var("MOLLIFIER_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("MOLLIFIER_SEEDS is a range, such as 100..200");
        first.parse().expect("a first seed")..end.parse().expect("an end")
    });
    let (seeds, out) = (chosen.unwrap_or(0..20), PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")));
    let programs: String = seeds.clone().map(generator::program).collect();
    let names: String = seeds.map(|seed| format!("seed_{seed} ")).collect();
    fs::write(out.join("plain.rs"), plain(&(fs::read_to_string("src/corpus.rs")? + &programs)))?;
    fs::write(out.join("random.rs"), programs)?;
    fs::write(out.join("random_tests.rs"), format!("agree!(random: {names});"))
}
