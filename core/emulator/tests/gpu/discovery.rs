//! Finding the driver and NVRTC, and matching their versions.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use mollifier_core::internal::gpu::{Driver, Nvrtc, Search, Target, Version};
use mollifier_emulator::{Emulator, MockDriver, mock_nvrtc};

use crate::support::{AT, assert_error, ledge, score};

const H100: Version = Version::new(9, 0);

/// Each knows the oldest and the newest compute capabilities that the release does.
fn nvrtc_12(folder: &Path) -> PathBuf {
    mock_nvrtc(folder, Version::new(12, 4), &[50, 70, 75, 80, 86, 90])
}

fn nvrtc_13(folder: &Path) -> PathBuf {
    mock_nvrtc(folder, Version::new(13, 2), &[75, 80, 86, 90, 100, 120])
}

fn search(variables: &[(&str, &Path)], packages: &[PathBuf], toolkits: &[PathBuf]) -> Search {
    let variables: HashMap<&str, OsString> = variables.iter().map(|&(name, path)| (name, path.into())).collect();
    Search::new(&|name| variables.get(name).cloned(), packages, toolkits)
}

#[test]
fn nvrtc_is_looked_for_in_the_documented_order() {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| root.path().join(path);
    let expected = [
        nvrtc_12(&at("first")),
        nvrtc_13(&at("second")),
        nvrtc_13(&at("packages/nvidia/cu13/lib")),
        nvrtc_12(&at("packages/nvidia/cuda_nvrtc/lib")),
        nvrtc_12(&at("venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib")),
        nvrtc_13(&at("conda/lib")),
        nvrtc_12(&at("conda/lib")),
        nvrtc_12(&at("home/lib64")),
        nvrtc_13(&at("usual/lib64")),
    ];
    let library_path = PathBuf::from(std::env::join_paths([at("first"), "".into(), at("none"), at("second")]).unwrap());
    let variables = [
        ("LD_LIBRARY_PATH", &*library_path),
        ("VIRTUAL_ENV", &at("venv")),
        ("CONDA_PREFIX", &at("conda")),
        ("CUDA_HOME", &at("home")),
        ("CUDA_PATH", &at("home")),
    ];
    let paths = |search: Search| -> Vec<PathBuf> { search.libraries().map(|nvrtc| nvrtc.unwrap().path).collect() };
    assert_eq!(paths(search(&variables, &[at("packages")], &[at("usual")])), expected);
    for named in [at("usual/lib64"), expected[8].clone()] {
        let variables = [&variables[..], &[("MOLLIFIER_NVRTC", &*named)]].concat();
        assert_eq!(paths(search(&variables, &[at("packages")], &[])), expected[8..]);
    }
}

#[test]
fn the_first_nvrtc_that_serves_the_card_and_the_driver_is_taken() {
    let folder = tempfile::tempdir().unwrap();
    nvrtc_12(folder.path());
    nvrtc_13(folder.path());
    let both = search(&[("LD_LIBRARY_PATH", folder.path())], &[], &[]);
    let version = |number: i32| Version::new(number / 10, number % 10);
    let cases = [
        (90, 130, 13, Target::MachineCode(H100)),
        (90, 128, 12, Target::MachineCode(H100)),
        (90, 120, 12, Target::MachineCode(H100)),
        (70, 130, 12, Target::MachineCode(version(70))),
        (89, 130, 13, Target::MachineCode(version(86))),
        (120, 128, 12, Target::Ptx(H100)),
        (130, 132, 13, Target::Ptx(version(120))),
        (130, 130, 12, Target::Ptx(H100)),
    ];
    for (capability, driver, major, target) in cases {
        let chosen = both.choose(version(capability), version(driver)).unwrap();
        assert_eq!((chosen.nvrtc.version.major, chosen.target), (major, target), "{capability} under {driver}");
    }
    let parts = ["NVRTC 13.2 is newer than the driver", "only PTX", "libnvrtc.so.12", "mollifier[cuda]"];
    assert_error(both.choose(version(100), version(120)), &parts);
    assert_error(both.choose(version(35), version(130)), &["no longer compiles for compute capability 3.5"]);
}

#[test]
fn a_missing_damaged_or_old_nvrtc_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let choose = |name: &str, path: &Path| search(&[(name, path)], &[], &[]).choose(H100, Version::new(13, 0));
    assert_error(choose("LD_LIBRARY_PATH", folder.path()), &["NVRTC was not found", "pip install 'mollifier[cuda]'"]);
    assert_error(choose("MOLLIFIER_NVRTC", &folder.path().join("none")), &["none cannot be loaded", "unset it"]);
    assert_error(choose("MOLLIFIER_NVRTC", &MockDriver::default().path()), &["no function nvrtcVersion"]);
    let old = mock_nvrtc(folder.path(), Version::new(11, 8), &[90]);
    assert_error(choose("MOLLIFIER_NVRTC", &old), &["NVRTC 11.8 is older than 12.0"]);
    fs::write(folder.path().join("libnvrtc.so.13"), "half a download").unwrap();
    assert_error(choose("LD_LIBRARY_PATH", folder.path()), &["libnvrtc.so.13 cannot be loaded"]);
    let whole = nvrtc_12(folder.path());
    assert_eq!(choose("LD_LIBRARY_PATH", folder.path()).unwrap().nvrtc.path, whole);
}

#[test]
fn a_missing_or_old_driver_is_named() {
    let mock = MockDriver::default();
    assert_error(Driver::at(&mock.folder().join("none")), &["no NVIDIA driver was found", "CUDA 12.0 or later"]);
    assert_error(Driver::at(&nvrtc_12(mock.folder())), &["too old", "no function"]);
    mock.set("version", 11080);
    assert_error(Driver::at(&mock.path()), &["the driver is for CUDA 11.8", "update it"]);
    mock.set("version", 12040);
    assert_eq!(Driver::at(&mock.path()).unwrap().version, Version::new(12, 4));
    mock.set("cards", 0);
    assert_error(Driver::at(&mock.path()).unwrap().properties(0), &["no GPU", "CUDA_VISIBLE_DEVICES"]);
}

#[test]
fn an_unknown_result_code_is_an_error() {
    let emulator = Emulator::default();
    let mock = emulator.driver();
    mock.set("init_result", 12345);
    assert_error(Driver::at(&mock.path()), &["unknown error 12345"]);
    mock.set("init_result", 0);
    mock.set("launch_result", -7);
    let loss = ledge();
    assert_error(score(64).estimate(&emulator.run(&loss), &AT), &["the GPU cannot be used", "unknown error -7"]);

    let toolchain = Nvrtc::at(&nvrtc_13(mock.folder())).unwrap().for_card(H100, Version::new(13, 0)).unwrap();
    let gpu = emulator.open(&loss, 0, Box::new(toolchain)).unwrap();
    assert_error(score(64).estimate(&gpu, &AT), &["NVRTC reports the error 4321", "the mock compiles nothing"]);
}
