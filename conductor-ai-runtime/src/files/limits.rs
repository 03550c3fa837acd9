//! What providers take of files. Where their pages leave a doubt, this takes more, and the provider decides.

use base64::prelude::{BASE64_STANDARD, Engine};
use conductor_ai::__runtime::{Family, split_data_url};

use crate::protocol::reference::describe;

const MIB: usize = 1024 * 1024;
/// A picture's size is near its start.
const HEADER_LENGTH: usize = MIB;

/// Of one model. Sizes are those of base64, in MiB.
pub(crate) struct Limits<'a> {
    model: &'a str,
    image: Option<usize>,
    /// In pixels.
    side: Option<usize>,
    request: usize,
}

impl<'a> Limits<'a> {
    pub fn of(model: &'a str) -> Self {
        let usual = Self { model, image: None, side: None, request: 128 };
        let (claude, provider) =
            (Self { image: Some(10), side: Some(8000), ..usual }, model.split('/').next());
        let is_at = |host| provider.is_some_and(|provider| provider.to_ascii_lowercase().contains(host));
        match Family::of(model) {
            Family::Claude(_) if is_at("bedrock") => Self { image: Some(5), request: 20, ..claude },
            Family::Claude(_) if is_at("vertex") => Self { request: 30, ..claude },
            Family::Claude(_) => claude,
            Family::Gemini(_) => Self { request: 100, ..usual },
            Family::Gpt(_) | Family::Other => usual,
        }
    }

    /// Only a `url` that holds its picture shows the size in pixels.
    pub fn check_file(&self, url: &str) -> Result<(), String> {
        let Some((_, length)) = describe(url).filter(|(media_type, _)| media_type.starts_with("image/"))
        else {
            return Ok(());
        };
        let model = self.model;
        if let Some(limit) = self.image.filter(|limit| length > limit * MIB) {
            return Err(format!(
                "an image has {length} bytes as base64, and `{model}` takes {limit} MB; shrink it"
            ));
        }
        match self.side.and_then(|limit| Some((limit, size_of(url)?))) {
            Some((limit, imagesize::ImageSize { width, height })) if width.max(height) > limit => {
                Err(format!(
                    "an image has {width} by {height} pixels, and `{model}` takes {limit} on a side; shrink it"
                ))
            }
            _ => Ok(()),
        }
    }

    /// Gives the length of the files of one request together.
    pub fn check_total<'b>(&self, urls: impl Iterator<Item = &'b String>) -> Result<usize, String> {
        let (mut all, mut documents, model) = (0_usize, 0_usize, self.model);
        for (media_type, length) in urls.filter_map(|url| describe(url)) {
            all = all.saturating_add(length);
            documents = documents.saturating_add(if media_type.starts_with("image/") { 0 } else { length });
        }
        if matches!(Family::of(model), Family::Gpt(_)) && documents / 4 * 3 > 50 * MIB {
            return Err(format!(
                "the documents have {} bytes together, and `{model}` takes 50 MB; send fewer",
                documents / 4 * 3
            ));
        }
        if all > self.request * MIB {
            return Err(format!(
                "the files have {all} bytes together as base64, and a request to `{model}` may have {} MB; send fewer",
                self.request
            ));
        }
        Ok(all)
    }
}

fn size_of(url: &str) -> Option<imagesize::ImageSize> {
    let data = split_data_url(url)?.1.as_bytes();
    imagesize::blob_size(&BASE64_STANDARD.decode(&data[..data.len().min(HEADER_LENGTH)]).ok()?).ok()
}
