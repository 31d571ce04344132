//! Leaves out the AVX-512 back ends where they could not run anyway, which saves two copies of each loss.
//!
//! That is in a debug build for this machine, or in any build for it if `MOLLIFIER_HOST_WIDTHS` is set. On a CPU with
//! AVX-512 such a program still runs, on AVX2.

use std::env;

fn host_has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs\ncargo::rerun-if-env-changed=MOLLIFIER_HOST_WIDTHS");
    println!("cargo::rustc-check-cfg=cfg(avx512)");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    let stays_here = env::var_os("HOST") == env::var_os("TARGET")
        && (is("PROFILE", "debug") || env::var_os("MOLLIFIER_HOST_WIDTHS").is_some());
    if is("CARGO_CFG_TARGET_ARCH", "x86_64") && (!stays_here || host_has_avx512()) {
        println!("cargo::rustc-cfg=avx512");
    }
}
