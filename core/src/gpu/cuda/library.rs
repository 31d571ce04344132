//! Tables of the functions of a shared library.

#![expect(unsafe_code, reason = "loading a library runs its code")]

use std::error::Error;
use std::path::Path;

use libloading::Library;

/// Loads one of NVIDIA's libraries for good: they start threads and register handlers, so they cannot be unloaded.
pub fn open(path: &Path) -> Result<&'static Library, String> {
    // SAFETY: the initializers of NVIDIA's libraries ask nothing of the caller.
    let library = unsafe { Library::new(path) };
    // The outer error says only that loading failed.
    let explain = |error: libloading::Error| error.source().unwrap_or(&error).to_string();
    library.map(|library| &*Box::leak(Box::new(library))).map_err(explain)
}

/// A struct of C functions that give a result code. The code is an integer and no enum, since newer libraries have
/// codes that are not known yet.
macro_rules! functions {
    ($(#[$doc:meta])* $Name:ident { $($field:ident = $symbol:ident($($argument:ty),*);)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $Name {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $Name {
            fn find(library: &'static libloading::Library) -> Result<Self, String> {
                Ok(Self {$(
                    // SAFETY: the type is that of NVIDIA's header, and the library is never unloaded.
                    $field: *unsafe { library.get(stringify!($symbol)) }
                        .map_err(|_| concat!("it has no function ", stringify!($symbol)))?,
                )*})
            }
        }
    };
}

pub(super) use functions;
