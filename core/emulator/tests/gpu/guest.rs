//! Sharing a process and a card with others.

use mollifier_emulator::{Emulator, assert_agree};

use crate::support::{AT, assert_error, ledge, score};

#[test]
fn the_callers_context_stays_current_and_nothing_is_left_behind() {
    const FOREIGN: i64 = 77;
    let emulator = Emulator::default();
    let mock = emulator.driver();
    let loss = ledge();
    for own in [0, FOREIGN] {
        if own != 0 {
            mock.call("make_current", own);
        }
        let assert_untouched = || assert_eq!([0, 1].map(|below| mock.call("current", below)), [own, 0]);
        let gpu = emulator.run(&loss);
        assert_untouched();
        assert_agree(&score(600).estimate(&gpu, &AT).unwrap(), &score(600).estimate(&loss, &AT).unwrap(), 1e-9);
        assert_untouched();
        mock.set("launch_result", 702);
        assert_error(score(600).estimate(&gpu, &AT), &["CUDA_ERROR_LAUNCH_TIMEOUT", "a display"]);
        mock.set("launch_result", 0);
        drop(gpu);
        assert_untouched();
        assert_eq!(["retained", "streams", "modules", "allocated"].map(|held| mock.get(held)), [0; 4]);
    }
}
