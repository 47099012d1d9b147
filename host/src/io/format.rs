//! File formats by extension.

use std::path::Path;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One NumPy array.
    Npy,
    /// Named NumPy arrays.
    Npz,
    /// Delimited text: `.csv`, `.tsv`, `.txt` or `.dat`.
    Text,
    /// WAV audio.
    Wav,
    /// A PNG image.
    Png,
    /// VTK image data, for ParaView.
    Vti,
}

impl Format {
    /// Returns the format for the extension of `path`, ignoring case.
    pub fn from_path(path: &Path) -> Option<Self> {
        let formats = [Self::Npy, Self::Npz, Self::Text, Self::Wav, Self::Png, Self::Vti];
        let extension = get_extension(path);
        formats.into_iter().find(|format| format.extensions().contains(&extension.as_str()))
    }

    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Npy => &[".npy"],
            Self::Npz => &[".npz"],
            Self::Text => &[".csv", ".tsv", ".txt", ".dat"],
            Self::Wav => &[".wav"],
            Self::Png => &[".png"],
            Self::Vti => &[".vti"],
        }
    }
}

/// Returns the extension in lower case, with its leading dot.
pub(super) fn get_extension(path: &Path) -> String {
    format!(".{}", path.extension().unwrap_or_default().to_string_lossy().to_lowercase())
}
