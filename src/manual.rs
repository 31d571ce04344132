//! The pages whose Rust code runs as tests.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme "../README.md"
    gpu "../docs/gpu.md"
    rust "../docs/rust.md"
}
