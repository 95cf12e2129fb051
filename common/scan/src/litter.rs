//! Tells scans from the files that lie beside them.

/// Left by file managers, or written for people.
const NAMES: &[&str] =
    &["checksums", "copying", "icon\r", "licence", "license", "md5sums", "readme", "sha256sums"];

/// Metadata, transcriptions, checksums, office documents, colour profiles and unfinished copies.
#[rustfmt::skip]
const SIDE_FILES: &[&str] = &[
    "alto", "bak", "bib", "cfg", "crdownload", "css", "csv", "db", "doc", "docx", "dtd", "hocr", "htm",
    "html", "icc", "icm", "ini", "js", "json", "jsonl", "lnk", "log", "lst", "md", "md5", "mets", "npy",
    "ods", "odt", "part", "py", "rdf", "rtf", "safetensors", "sh", "sha1", "sha256", "sha512",
    "sqlite", "tei", "tfw", "tmp", "toml", "tsv", "txt", "url", "xls", "xlsx", "xml", "xmp", "xsd",
    "xsl", "yaml", "yml",
];

/// Whether a file of this name may be a scan.
///
/// Only hidden files and known kinds of side file are passed over. Anything else is tried, so that
/// a scan named `0001` or `page.001` is read, and one that cannot be read is reported.
pub fn is_candidate(file_name: &str) -> bool {
    let name = file_name.to_ascii_lowercase();
    let side_file = name.rsplit_once('.').is_some_and(|(_, suffix)| SIDE_FILES.contains(&suffix));
    !(side_file
        || name.starts_with('.')
        || name.starts_with("~$")
        || NAMES.contains(&name.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_litter_and_side_files_are_passed_over() {
        for name in
            ["a.TIF", "0001", "page.001", "photo.heic", "notes.txt.png", "readme.jpg", "xml"]
        {
            assert!(is_candidate(name), "{name}");
        }
        for name in
            [".DS_Store", "._a.jpg", "Thumbs.db", "desktop.ini", "a.tif.MD5", "a.XML", "README"]
        {
            assert!(!is_candidate(name), "{name}");
        }
    }
}
