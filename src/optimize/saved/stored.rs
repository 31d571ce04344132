//! Numbers, lists and records as JSON, under names that are written out and so survive any renaming in the code.

use std::sync::Arc;

use serde_json::{Map, Value};

/// What has a form in a saved search. An error of reading is the path to the entry that is wrong.
pub trait Stored {
    fn store(&self) -> Value;
    fn restore(value: &Value) -> Result<Self, String>
    where
        Self: Sized;
}

/// The entry `key` of a record. One that is missing reads as `null`.
#[inline(never)]
pub fn entry<T: Stored>(record: &Value, key: &str) -> Result<T, String> {
    T::restore(&record[key]).map_err(|path| format!(".{key}{path}"))
}

pub fn object(entries: Vec<(&str, Value)>) -> Value {
    Value::Object(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect::<Map<_, _>>())
}

/// One copy of this serves all records, which shortens the build.
#[inline(never)]
pub fn store_fields(fields: &[(&str, &dyn Stored)]) -> Value {
    object(fields.iter().map(|&(key, field)| (key, field.store())).collect())
}

/// Gives a struct the form of a record. Each field needs a key, or else a value that it gets when it is read.
macro_rules! record {
    ($name:ident { $($key:literal: $field:ident),* $(,)? } $(but $($unsaved:ident: $value:expr),*)?) => {
        impl Stored for $name {
            fn store(&self) -> Value {
                $crate::optimize::saved::stored::store_fields(&[$(($key, &self.$field)),*])
            }

            fn restore(value: &Value) -> Result<Self, String> {
                Ok(Self { $($field: entry(value, $key)?,)* $($($unsaved: $value,)*)? })
            }
        }
    };
}

/// Gives an enum without fields the form of a name.
macro_rules! names {
    ($name:ident { $($key:literal: $variant:ident),* $(,)? }) => {
        impl Stored for $name {
            fn store(&self) -> Value {
                match self { $(Self::$variant => $key),* }.into()
            }

            fn restore(value: &Value) -> Result<Self, String> {
                match value.as_str() {
                    $(Some($key) => Ok(Self::$variant),)*
                    _ => Err(String::new()),
                }
            }
        }
    };
}

pub(super) use {names, record};

/// JSON has only finite numbers, so the others are the texts `inf`, `-inf` and `NaN`.
impl Stored for f64 {
    fn store(&self) -> Value {
        if self.is_finite() { (*self).into() } else { self.to_string().into() }
    }

    fn restore(value: &Value) -> Result<Self, String> {
        value.as_f64().or_else(|| value.as_str()?.parse().ok()).ok_or_else(String::new)
    }
}

macro_rules! plain {
    ($($type:ty: $read:ident),*) => {$(
        impl Stored for $type {
            fn store(&self) -> Value {
                self.to_owned().into()
            }

            fn restore(value: &Value) -> Result<Self, String> {
                value.$read().and_then(|read| read.try_into().ok()).ok_or_else(String::new)
            }
        }
    )*};
}

plain!(bool: as_bool, u32: as_u64, u64: as_u64, usize: as_u64, i64: as_i64, String: as_str);

impl<T: Stored> Stored for Option<T> {
    fn store(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::store)
    }

    fn restore(value: &Value) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { T::restore(value).map(Some) }
    }
}

/// `null` reads as an empty list.
impl<T: Stored> Stored for Vec<T> {
    fn store(&self) -> Value {
        Value::Array(self.iter().map(T::store).collect())
    }

    fn restore(value: &Value) -> Result<Self, String> {
        let mut list = Vec::new();
        for item in if value.is_null() { &[][..] } else { value.as_array().ok_or_else(String::new)? } {
            list.push(T::restore(item)?);
        }
        Ok(list)
    }
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn store(&self) -> Value {
        Value::Array(self.iter().map(T::store).collect())
    }

    fn restore(value: &Value) -> Result<Self, String> {
        Vec::restore(value)?.try_into().map_err(|_| String::new())
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn store(&self) -> Value {
        Value::Array(vec![self.0.store(), self.1.store()])
    }

    fn restore(value: &Value) -> Result<Self, String> {
        Ok((A::restore(&value[0])?, B::restore(&value[1])?))
    }
}

impl<T: Stored> Stored for Box<T> {
    fn store(&self) -> Value {
        T::store(self)
    }

    fn restore(value: &Value) -> Result<Self, String> {
        T::restore(value).map(Self::new)
    }
}

impl<T: Stored> Stored for Arc<T> {
    fn store(&self) -> Value {
        T::store(self)
    }

    fn restore(value: &Value) -> Result<Self, String> {
        T::restore(value).map(Self::new)
    }
}
