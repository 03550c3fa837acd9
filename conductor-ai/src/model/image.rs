//! Pictures in a tool's result, and the `data:` URLs in which files travel.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::Error;
use serde::{Serialize, Serializer};

/// An image is an object with this one key, whose value is a `data:` URL.
pub const IMAGE_KEY: &str = "conductor-ai:image";
/// The formats that providers take.
pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A picture that a tool returns, by itself or anywhere inside its result. A hosted model sees it.
///
/// The pictures of one result may take 32 MiB. One that the provider would refuse is an error for the model.
///
/// ```
/// use conductor_ai::{Image, tool};
///
/// /// Show the sales chart.
/// #[tool]
/// fn chart() -> std::io::Result<Image> {
///     Ok(Image::new(std::fs::read("sales.png")?, "image/png"))
/// }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    bytes: Vec<u8>,
    media_type: String,
}

impl Image {
    /// The type is `image/png`, `image/jpeg`, `image/gif` or `image/webp`. Any other fails the call.
    pub fn new(bytes: impl Into<Vec<u8>>, media_type: &str) -> Self {
        Self { bytes: bytes.into(), media_type: media_type.to_owned() }
    }
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let url = data_url(&self.bytes, &self.media_type, &IMAGE_TYPES).map_err(S::Error::custom)?;
        serializer.collect_map([(IMAGE_KEY, url)])
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Image").field("media_type", &self.media_type).finish_non_exhaustive()
    }
}

/// Fails unless the file has content, and its type is among `known`.
pub fn data_url(bytes: &[u8], media_type: &str, known: &[&str]) -> Result<String, String> {
    let tidy = media_type.trim().to_ascii_lowercase().replace("image/jpg", "image/jpeg");
    if !known.contains(&tidy.as_str()) {
        return Err(format!("a model cannot be shown {media_type:?}; use one of {}", known.join(", ")));
    }
    if bytes.is_empty() {
        return Err(format!("the {tidy} file is empty"));
    }
    Ok(format!("data:{tidy};base64,{}", BASE64_STANDARD.encode(bytes)))
}

/// The media type and the base64 of a `data:` URL.
pub fn split_data_url(url: &str) -> Option<(&str, &str)> {
    url.strip_prefix("data:")?.split_once(";base64,")
}
