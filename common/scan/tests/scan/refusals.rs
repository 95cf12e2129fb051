//! A file that cannot be read says what it is.

use std::io::{self, Read, Seek, SeekFrom};

use ductus_scan::{Scan, ScanError, count_pages};

use crate::{decode, fixture};

#[test]
fn formats_that_are_not_read_are_named() {
    let heads: [(&[u8], &str); 8] = [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"\0\0\0\x1cftypavif\0\0\0\0avifmif1", "AVIF"),
        (b"\xff\x0a\xfa\x7f", "JPEG XL"),
        (b"\0\0\0\x0cJXL \r\n\x87\n", "JPEG XL"),
        (b"AT&TFORM\0\0\x10\0DJVU", "DjVu"),
        (b"II*\0\x10\0\0\0CR\x02\0", "camera raw"),
        (b"PK\x03\x04\x14\0", "unpack"),
        (b"\n<!DOCTYPE html>", "HTML"),
    ];
    for (head, name) in heads {
        let message = decode(head).unwrap_err().to_string();
        assert!(message.contains(name), "{message}");
    }
}

#[test]
fn a_page_past_the_limit_asks_for_no_memory() {
    for name in ["refused/too-large.tif", "refused/too-large.jpg", "refused/too-large.pdf"] {
        let scan = Scan::open(fixture(name)).unwrap();
        assert_eq!(scan.memory(0), 0);
        assert!(matches!(scan.page(0), Err(ScanError::TooLarge { .. })), "{name}");
    }
}

#[test]
fn the_pages_before_a_cut_are_kept_and_the_loss_is_reported() {
    let bytes = fixture("multipage/three-pages.tif");
    let scan = Scan::open(bytes[..bytes.len() * 3 / 5].to_vec()).unwrap();
    assert!(scan.page(0).unwrap() == decode(&bytes).unwrap()[0]);
    assert_eq!(scan.page(scan.pages() - 1).unwrap_err(), ScanError::CutOff { format: "TIFF" });
}

#[test]
fn a_failing_disk_is_not_taken_for_a_damaged_file() {
    /// Gives the start of a file, and fails beyond it.
    struct Failing(io::Cursor<Vec<u8>>);
    impl Read for Failing {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            if self.0.position() > 2000 {
                Err(io::ErrorKind::TimedOut.into())
            } else {
                self.0.read(out)
            }
        }
    }
    impl Seek for Failing {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.0.seek(to)
        }
    }
    for name in ["multipage/three-pages.tif", "multipage/three-pages.pdf"] {
        let error = count_pages(Failing(io::Cursor::new(fixture(name)))).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
