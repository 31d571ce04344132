//! The pages whose Rust code runs as tests.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme "../README.md"
    error_bars "../docs/error-bars.md"
    estimators "../docs/estimators.md"
    gpu "../docs/gpu.md"
    losses "../docs/losses.md"
    mjcf "../docs/mjcf.md"
    rigid_bodies "../docs/rigid-bodies.md"
    optimizing "../docs/optimizing.md"
    scenes "../docs/scenes.md"
}
