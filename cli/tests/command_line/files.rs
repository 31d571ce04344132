//! Every kind of file that is read, as editors and Git leave it.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// Detectors take `µ` and `ï` in Latin-1 for letters of other alphabets.
const FILES: [(&str, &str); 7] = [
    (
        "scène.toml",
        "[smoothing]\nat = 0\nsigma = 1\n[rigid]\nmodel = 'modèle.xml'\nsteps = 1\ninputs = 'qvel'\n\
         final_costs = [{ of = 'position', body = 'épaule', target = [3, 0, 0] }]\n",
    ),
    (
        "modèle.xml",
        "<mujoco><option gravity='0 0 0'/><include file='pièces/naïve.xml'/><worldbody>\n\
         <geom name='µ' type='mesh' mesh='côté' pos='5 0 0'/><geom name='größe' type='mesh' mesh='façade' pos='7 0 0'/>\n\
         <body name='épaule'><joint type='slide'/><geom name='Ø' size='0.5'/></body></worldbody></mujoco>\n",
    ),
    (
        "pièces/naïve.xml",
        "<mujoco><asset><mesh file='pièces/côté.obj'/><mesh file='pièces/façade.stl'/></asset></mujoco>\n",
    ),
    ("pièces/côté.obj", "v 0 0 0\n# à gauche\nv 1 0 0\nv 0 1 0\nv 0 0 1\n"),
    ("pièces/façade.stl", "solid façade\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nvertex 0 0 1\nendsolid façade\n"),
    ("requêtes.json", "// déjà vu\n{\"queries\": [{\"geoms\": [\"Ø\", \"µ\"]}, {\"geoms\": [\"Ø\", \"größe\"]}]}\n"),
    ("départ.json", "{\"qvel\": [2]} // élan\n"),
];
const DISTANCE: &str = "distance modèle.xml --case requêtes.json";
const ROLLOUT: &str = "rollout modèle.xml --case départ.json --steps 1";
const OPTIMIZE: &str = "optimize step --budget 200 --checkpoint état.json";

type Encoding = fn(&str) -> Vec<u8>;

const ENCODINGS: [Encoding; 6] = [
    |text| text.into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    |text| text.chars().map(|letter| u8::try_from(letter).unwrap()).collect(),
    // UTF-8 but for a letter in a comment.
    |text| text.split('à').map(str::as_bytes).collect::<Vec<_>>().join(&0xe0),
];

fn saved_in(encode: Encoding) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("pièces")).unwrap();
    for (name, text) in FILES {
        fs::write(folder.path().join(name), encode(text)).unwrap();
    }
    folder
}

fn run(folder: &TempDir, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mollifier"));
    command.current_dir(folder).args(line.split(' ')).arg("--json").output().unwrap()
}

fn reply(folder: &TempDir, line: &str) -> Value {
    let output = run(folder, line);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(folder: &TempDir, line: &str, parts: &[&str]) {
    let output = run(folder, line);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && parts.iter().all(|part| message.contains(part)), "{line}: {message}");
}

#[test]
fn names_and_paths_with_accents_read_alike_in_every_encoding() {
    for encode in ENCODINGS {
        let folder = saved_in(encode);
        // A ball of radius 0.5 rests at the origin, and the meshes have a corner at x = 5 and x = 7.
        let found = reply(&folder, DISTANCE);
        for (index, distance) in [4.5, 6.5].into_iter().enumerate() {
            assert!((found["distance"][index].as_f64().unwrap() - distance).abs() < 1e-6, "{found}");
        }
        assert_eq!(reply(&folder, "rollout scène.toml")["loss"], 9.0);
        assert_eq!(reply(&folder, ROLLOUT)["qvel"][0], 2.0);

        let first = reply(&folder, OPTIMIZE);
        let checkpoint = folder.path().join("état.json");
        fs::write(&checkpoint, encode(&fs::read_to_string(&checkpoint).unwrap())).unwrap();
        assert_eq!(reply(&folder, OPTIMIZE)["x"], first["x"]);
    }
}

#[test]
fn a_git_lfs_pointer_is_named_in_place_of_any_file() {
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 684\n", "0".repeat(64));
    for (name, line) in [
        ("scène.toml", "estimate scène.toml"),
        ("modèle.xml", "estimate scène.toml"),
        ("modèle.xml", ROLLOUT),
        ("pièces/naïve.xml", ROLLOUT),
        ("pièces/côté.obj", ROLLOUT),
        ("pièces/façade.stl", ROLLOUT),
        ("départ.json", ROLLOUT),
        ("requêtes.json", DISTANCE),
        ("état.json", OPTIMIZE),
    ] {
        let folder = saved_in(ENCODINGS[0]);
        fs::write(folder.path().join(name), &pointer).unwrap();
        assert_refused(&folder, line, &[name, "Git LFS pointer", "git lfs pull"]);
    }
}

#[test]
fn a_number_that_is_too_large_is_called_so_in_any_file() {
    for (name, number, too_large, line) in [
        ("scène.toml", "steps = 1", "steps = 1_000_001", "rollout scène.toml"),
        ("scène.toml", "steps = 1", "steps = 1e300", "rollout scène.toml"),
        ("scène.toml", "steps = 1", "steps = 99_999_999_999_999_999_999", "rollout scène.toml"),
        ("scène.toml", "steps = 1", "steps = 1e999", "rollout scène.toml"),
        ("modèle.xml", "gravity='0 0 0'", "iterations='1e20'", ROLLOUT),
        ("modèle.xml", "size='0.5'", "size='1e999'", ROLLOUT),
        ("modèle.xml", "size='0.5'", "size='0.5' contype='5000000000'", ROLLOUT),
        ("pièces/côté.obj", "v 1 ", "v 1e999 ", ROLLOUT),
        ("départ.json", "\"qvel\": [2]", "\"options\": {\"iterations\": 1e12}", ROLLOUT),
        ("requêtes.json", "\"µ\"", "1e12", DISTANCE),
    ] {
        let folder = saved_in(ENCODINGS[0]);
        let path = folder.path().join(name);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(number, too_large)).unwrap();
        assert_refused(&folder, line, &["too large"]);
    }
}
