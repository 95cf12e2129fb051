//! Recognises a file by its first bytes.

use image::ImageFormat;

use crate::ScanError;

/// How much of a file decides its format. PDF readers allow this much before the header.
pub(crate) const SIGNATURE_BYTES: u64 = 1024;

pub(crate) const CAMERA_RAW: &str = "camera raw";

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Tiff,
    Jpeg,
    Png,
    Jpeg2000,
    Pdf,
    /// One that the `image` crate reads well as it is.
    Plain(ImageFormat),
}

/// Image formats that are not read: a name, and the bytes found at an offset.
const UNREAD: &[(&str, usize, &[u8])] = &[
    ("AVIF", 4, b"ftypavi"),
    ("HEIC", 4, b"ftyphe"),
    ("HEIF", 4, b"ftypmif"),
    ("HEIF", 4, b"ftypmsf"),
    ("JPEG XL", 0, b"\xff\x0a"),
    ("JPEG XL", 4, b"JXL \r\n"),
    ("JPEG XR", 0, b"II\xbc"),
    ("JPEG-LS", 0, b"\xff\xd8\xff\xf7"),
    ("JPM", 16, b"ftypjpm"),
    ("JBIG2", 0, b"\x97JB2\r\n"),
    ("DjVu", 0, b"AT&TFORM"),
    ("Photoshop", 0, b"8BPS"),
    ("GIMP", 0, b"gimp xcf"),
    ("DICOM", 128, b"DICM"),
    ("MrSID", 0, b"msid"),
    ("OpenEXR", 0, b"\x76\x2f\x31\x01"),
    ("PCX", 0, b"\x0a\x05\x01"),
    ("PostScript", 0, b"%!PS"),
    ("QOI", 0, b"qoif"),
    (CAMERA_RAW, 0, b"II*\0\x10\0\0\0CR\x02"),
    (CAMERA_RAW, 4, b"ftypcrx"),
    (CAMERA_RAW, 0, b"FUJIFILM"),
    (CAMERA_RAW, 0, b"IIRO"),
    (CAMERA_RAW, 0, b"IIU\0"),
    (CAMERA_RAW, 8, b"IIII"),
];

impl Format {
    pub fn of(bytes: &[u8]) -> Result<Self, ScanError> {
        let head = &bytes[..bytes.len().min(SIGNATURE_BYTES as usize)];
        // These come first, because some begin like a format that is read: raw files like TIFF.
        if let Some(&(format, ..)) =
            UNREAD.iter().find(|&&(_, offset, mark)| has(head, offset, mark))
        {
            return Err(ScanError::UnsupportedFormat { format });
        }
        Ok(match head {
            [] => return Err(ScanError::Empty),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            _ if has(head, 0, b"\x89PNG") => Self::Png,
            _ if has(head, 4, b"jP  \r\n") || has(head, 0, b"\xff\x4f\xff\x51") => Self::Jpeg2000,
            _ if has(head, 0, b"RIFF") && has(head, 8, b"WEBP") => Self::Plain(ImageFormat::WebP),
            _ if has(head, 0, b"GIF8") => Self::Plain(ImageFormat::Gif),
            _ if has(head, 0, b"BM") => Self::Plain(ImageFormat::Bmp),
            [b'P', b'1'..=b'7', gap, ..] if gap.is_ascii_whitespace() => {
                Self::Plain(ImageFormat::Pnm)
            }
            // ZIP and tar come before PDF, whose header may show inside them.
            _ if has(head, 0, b"PK\x03\x04") || has(head, 257, b"ustar") => {
                return Err(ScanError::NotAnImage { content: "packed files; unpack it first" });
            }
            _ if (0..head.len()).any(|offset| has(head, offset, b"%PDF-")) => Self::Pdf,
            _ => return Err(ScanError::NotAnImage { content: content(head) }),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tiff => "TIFF",
            Self::Jpeg => "JPEG",
            Self::Png => "PNG",
            Self::Jpeg2000 => "JPEG 2000",
            Self::Pdf => "PDF",
            Self::Plain(ImageFormat::WebP) => "WebP",
            Self::Plain(ImageFormat::Gif) => "GIF",
            Self::Plain(ImageFormat::Bmp) => "BMP",
            Self::Plain(_) => "PNM",
        }
    }
}

/// Whether `mark` stands at this `offset`.
fn has(head: &[u8], offset: usize, mark: &[u8]) -> bool {
    head.get(offset..).is_some_and(|rest| rest.starts_with(mark))
}

/// What a failed download or copy has left in a scan's place.
fn content(head: &[u8]) -> &'static str {
    if head.iter().all(|&byte| byte == 0) {
        "zeros where its header should be"
    } else if head.starts_with(b"version https://git-lfs") {
        "a Git LFS pointer; fetch it with `git lfs pull`"
    } else if head.trim_ascii_start().starts_with(b"<") {
        "HTML, XML or SVG text"
    } else {
        "data of an unknown kind"
    }
}
