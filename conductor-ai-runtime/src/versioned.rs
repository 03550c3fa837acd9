//! The version in the serde form of results, errors, waits and events.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// It rises when a field is removed or changes its meaning, and not when one is added.
const VERSION: u32 = 1;

#[derive(Clone, PartialEq)]
pub(crate) struct Version;

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(VERSION)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            VERSION => Ok(Self),
            other => Err(D::Error::custom(format!(
                "this has version {other}, and this release reads version {VERSION}; update conductor-ai"
            ))),
        }
    }
}

/// Gives a type the serde form of `$form`, which is a remote definition, beside the field `version`.
macro_rules! versioned {
    ($type:ty, $form:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                #[derive(serde::Serialize)]
                struct Written<'a> {
                    version: $crate::versioned::Version,
                    #[serde(flatten, with = $form)]
                    data: &'a $type,
                }
                Written { version: $crate::versioned::Version, data: self }.serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                #[derive(serde::Deserialize)]
                struct Read {
                    #[serde(rename = "version")]
                    _version: $crate::versioned::Version,
                    #[serde(flatten, with = $form)]
                    data: $type,
                }
                Read::deserialize(deserializer).map(|read| read.data)
            }
        }
    };
}
pub(crate) use versioned;
