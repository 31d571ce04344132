//! `mollifier devices` and `--device`, with mocks of NVIDIA's libraries.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use mollifier::internal::gpu::Version;
use mollifier_emulator::{MockDriver, mock_nvrtc};
use serde_json::{Value, json};

use crate::assert_fails;

/// The command sees the libraries in `folder`, and no others of their names.
fn run_with(folder: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mollifier"));
    command.env("LD_LIBRARY_PATH", folder).env("MOLLIFIER_NVRTC", folder).args(arguments).output().unwrap()
}

#[track_caller]
fn assert_says(folder: &Path, parts: &[&str]) -> Value {
    let output = run_with(folder, &["devices"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && parts.iter().all(|part| text.contains(part)), "{text}");
    serde_json::from_slice(&run_with(folder, &["devices", "--json"]).stdout).unwrap()
}

#[test]
fn without_a_gpu_it_says_what_to_install_and_succeeds() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libcuda.so.1"), "").unwrap();
    let found = assert_says(folder.path(), &["lanes", "threads", "no NVIDIA driver was found", "install"]);
    assert!(found["cpu"]["threads"].as_u64() > Some(0) && found["cpu"]["lanes"]["f64"].as_u64() > Some(0), "{found}");
    assert!(found["gpus"] == json!([]) && found["driver"]["problem"].is_string(), "{found}");
}

#[test]
fn each_gpu_is_listed_with_the_nvrtc_that_serves_it() {
    let driver = MockDriver::default();
    let folder = driver.folder();
    mock_nvrtc(folder, Version::new(13, 2), &[100]);
    let found = assert_says(folder, &["cuda:1  Mock GPU 1", "8.0 GiB", "not ready", "for CUDA 13.0", "NVRTC   13.2"]);
    assert!(found["gpus"][1]["problem"].is_string(), "{found}");
    let path = mock_nvrtc(folder, Version::new(12, 9), &[90]);
    let found = assert_says(folder, &["ready: NVRTC 12.9 compiles for sm_90"]);
    assert_eq!(found["gpus"][1]["nvrtc"], json!({ "version": "12.9", "path": path }));
    assert_eq!(found["driver"], json!({ "version": "13.0" }));
}

#[test]
fn a_gpu_is_chosen_by_its_number() {
    let output = run_with(MockDriver::default().folder(), &["estimate", "step", "--device=cuda:2"]);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains("no cuda:2, but only cuda:0 to cuda:1"), "{message}");
    assert_fails(&["estimate", "step", "--device=cuda:first"], 2, &["cuda:N"]);
}
