use super::*;

const IDS: [&str; 4] = ["a/001_1.tif", "a/001_2.tif", "b/002_1.tif", "b/002-2.tif"];

fn writers(labels: &Labels) -> Vec<&str> {
    labels.of_page.iter().map(|w| w.map_or("", |w| labels.writers[w as usize].as_str())).collect()
}

fn parsed(text: &str, ids: &[&str]) -> Vec<String> {
    let labels = table::parse(text, ids).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    writers(&labels).into_iter().map(str::to_owned).collect()
}

#[test]
fn every_layout_gives_the_same_labels() {
    for text in [
        "path,writer\na/001_1.tif,Ann Lee\nb/002_1.tif,Bo\n",
        "a/001_1.tif,Ann Lee\rb/002_1.tif,Bo",
        "sep=;\r\nWriter ID;File;Year\r\nAnn Lee;a\\001_1.TIF;1914\r\n;;\r\nBo;b\\002_1.tif;1915\r\n",
        "Hands of the abbey\n\nDatei\tSchreiber\n001_1\t Ann Lee \n002_1\tBo\n",
        "\"001_1\"   \"Ann Lee\"\n002_1 'Bo'\n",
        "\"/data/a/001_1.png\", \"Ann Lee\",\n\"./b/002_1.png\", \"Bo\",\n",
        "no,page,scribe\n1,001_1.tif,Ann Lee\n2,002_1.tif,Bo\n3,001_2.tif,unknown\n",
    ] {
        assert_eq!(parsed(text, &IDS), ["Ann Lee", "", "Bo", ""], "{text:?}");
    }
}

#[test]
fn a_row_for_a_page_overrides_the_row_for_its_file() {
    let ids = ["book.pdf#1", "book.pdf#2", "book.pdf#3"];
    assert_eq!(parsed("book#2,B\nbook.pdf,A\n", &ids), ["A", "B", "A"]);
    assert_eq!(parsed("book.pdf,A\nbook.pdf#3,unknown\n", &ids), ["A", "A", ""]);
}

#[test]
fn names_that_were_kept_from_a_spreadsheet_match() {
    assert_eq!(parsed("id,hand\n'-1.png,1\n'=2.png,2\n", &["-1.png", "=2.png"]), ["1", "2"]);
}

#[test]
fn numbered_pages_are_not_mistaken_for_numbered_writers() {
    assert_eq!(parsed("2,1.png\n1,2.png\n", &["1.png", "2.png"]), ["2", "1"]);
    assert_eq!(parsed("ms.1 A\nms.2 B\nms.3 C\n", &["ms.1.png", "ms.2.png"]), ["A", "B"]);
}

#[test]
fn spellings_of_one_name_are_one_writer_but_sigla_keep_their_case() {
    let text = "001_1,Zo\u{eb} Li\n001_2,zoe\u{308}  li\n002_1,A\n002-2,a\n";
    assert_eq!(parsed(text, &IDS), ["Zo\u{eb} Li", "Zo\u{eb} Li", "A", "a"]);
}

#[test]
fn ambiguous_and_useless_files_name_their_fault() {
    for (text, message) in [
        ("1.jpg,A\n", "could be \"x/1.jpg\" or \"y/1.jpg\""),
        ("x/1.jpg,A\nx/1.jpg,B\n", "two writers"),
        ("x/1.jpg,A,1914\n", "2 columns could hold the writer"),
        ("path\nx/1.jpg\n", "none of them a writer"),
        ("path,writer\nx/1.jpg,\n", "none of them a writer"),
        ("z/2.jpg,A\n", "no row names a page"),
        ("", "no row names a page"),
    ] {
        let error = table::parse(text, &["x/1.jpg", "y/1.jpg"]).unwrap_err().to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn what_does_not_match_is_counted_and_shown() {
    let labels = table::parse("gone.tif,Hand 2\n001_1,A\n001_2,A\n002_1,B\n", &IDS).unwrap();
    let expected =
        ["1 label matches no page: \"gone.tif\"", "1 page has no label: \"b/002-2.tif\""];
    assert_eq!(labels.warnings(&IDS), expected);
}

#[test]
fn rules_read_the_writer_from_the_name() {
    for (rule, expected) in [
        ("folder", ["a", "a", "b", "b"]),
        ("prefix", ["001", "001", "002", "002"]),
        (r"pattern:_(\d)", ["1", "2", "1", ""]),
    ] {
        assert_eq!(writers(&read(&rule.parse().unwrap(), &IDS).unwrap()), expected);
    }
    assert!(matches!(read(&Source::Folder, &["1.png"]), Err(LabelError::NoWriterInNames { .. })));
}

#[test]
fn a_spreadsheets_unicode_text_is_read_and_legacy_text_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let source = Source::File(file.path().into());
    let utf16 = "\u{feff}001_1\tZo\u{eb}\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    std::fs::write(&file, utf16.collect::<Vec<u8>>()).unwrap();
    assert_eq!(read(&source, &IDS).unwrap().writers, ["Zo\u{eb}"]);
    std::fs::write(&file, b"001_1,Zo\xeb\n").unwrap();
    assert!(read(&source, &IDS).unwrap_err().to_string().contains("CSV UTF-8"));
}
