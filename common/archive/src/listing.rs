//! From inputs to a sorted list of scans.

use std::str::FromStr;

use rayon::prelude::*;

use crate::{
    ArchiveError, Entry, Location, Page,
    storage::{Kind, local},
};

/// The most scans in one archive. A coordinator holds their list in memory.
pub const MAX_FILES: usize = 50_000_000;

/// Folders in which file servers and desktops keep thumbnails and deleted files.
const LITTER: [&str; 7] = [
    "__MACOSX",
    "@eaDir",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
];

/// The scans below some inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// The inputs' deepest common folder, which ids start from.
    pub root: Location,
    /// The first page of each file, sorted by path.
    pub files: Vec<Page>,
}

/// One of several equal slices of a listing, written `I/N` with I from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    number: u32,
    of: u32,
}

impl Part {
    /// Everything.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// A name for this part that is safe in a path.
    pub fn name(self) -> String {
        format!("{}-of-{}", self.number, self.of)
    }

    /// How many parts there are.
    pub fn parts(self) -> usize {
        self.of as usize
    }

    fn range(self, length: usize) -> std::ops::Range<usize> {
        let [start, end] = [self.number - 1, self.number]
            .map(|parts| (length as u64 * u64::from(parts) / u64::from(self.of)) as usize);
        start..end
    }
}

impl FromStr for Part {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
        let valid = numbers.filter(|&(number, of)| (1..=of).contains(&number));
        valid
            .map(|(number, of)| Self { number, of })
            .ok_or("expected I/N with I from 1 to N, as in 3/10")
    }
}

/// Lists `part` of the scans in `inputs`, which are files or folders, leaving out `exclude`.
pub fn list(
    inputs: &[Location],
    exclude: Option<&Location>,
    part: Part,
) -> Result<Listing, ArchiveError> {
    let kinds: Vec<Kind> = inputs
        .par_iter()
        .map(|input| input.kind()?.ok_or_else(|| ArchiveError::Missing(input.clone())))
        .collect::<Result<_, _>>()?;
    let root = common_folder(inputs, &kinds)?;

    let mut found = Vec::new();
    for (input, kind) in inputs.iter().zip(kinds) {
        match kind {
            Kind::File(entry) => add_if_scan(&mut found, &root, input, Some(entry))?,
            Kind::Folder => input.walk(
                &|folder| Some(folder) != exclude && !is_litter(name(folder)),
                &mut |file, entry| add_if_scan(&mut found, &root, &file, entry),
            )?,
        }
    }
    found.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|a, b| a.0 == b.0);

    // Sizes come last: on a network share they are the slow part, and a part needs only its own.
    let range = part.range(found.len());
    let files = found.par_drain(range).filter_map(|(file, entry)| {
        let entry = entry.map(Ok).or_else(|| root.join(&file).entry().transpose())?;
        Some(entry.map(|Entry { bytes, modified }| Page {
            file,
            index: 0,
            count: 1,
            bytes,
            modified,
        }))
    });
    Ok(Listing { files: files.collect::<Result<_, _>>()?, root })
}

/// Adds `file` to `found`, by its path below `root`, if its name is that of a scan.
fn add_if_scan(
    found: &mut Vec<(String, Option<Entry>)>,
    root: &Location,
    file: &Location,
    entry: Option<Entry>,
) -> Result<(), ArchiveError> {
    if ductus_scan::is_candidate(name(file))
        && let Some(path) = file.relative_to(root)
    {
        found.push((path.to_owned(), entry));
    }
    if found.len() > MAX_FILES { Err(ArchiveError::TooManyFiles) } else { Ok(()) }
}

fn name(location: &Location) -> &str {
    location.as_str().rsplit('/').next().unwrap_or_default()
}

pub(crate) fn is_litter(name: &str) -> bool {
    name.starts_with('.') || LITTER.iter().any(|litter| litter.eq_ignore_ascii_case(name))
}

fn common_folder(inputs: &[Location], kinds: &[Kind]) -> Result<Location, ArchiveError> {
    let mut folders = inputs.iter().zip(kinds).map(|(input, kind)| match kind {
        Kind::File(_) => input.parent().unwrap_or_else(|| input.clone()),
        Kind::Folder => input.clone(),
    });
    let first = folders.next().ok_or(ArchiveError::NoInput)?;
    folders.try_fold(first, |common, folder| {
        std::iter::successors(Some(common), Location::parent)
            .find(|above| folder.relative_to(above).is_some())
            .ok_or_else(|| ArchiveError::NoCommonFolder(inputs[0].clone(), folder))
    })
}

/// Reads a list of inputs, one a line. Relative paths start at the current folder or, if the
/// first of them is not there, at the list's own.
pub fn read_list(list: &Location) -> Result<Vec<Location>, ArchiveError> {
    let bytes = list.read()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let lines =
        text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim().trim_matches('"'));
    let lines: Vec<(usize, &str)> =
        lines.enumerate().filter(|(_, line)| !line.is_empty()).collect();
    let mut base = None;
    if let Some((_, first)) = lines.iter().find(|(_, line)| is_relative(line))
        && !Location::new(first).exists()?
    {
        base = list.parent();
    }
    let located: Vec<_> = lines
        .par_iter()
        .map(|&(index, line)| {
            let input = match &base {
                Some(base) if is_relative(line) => {
                    Location::new(local::to_path(base.join(line).as_str()))
                }
                _ => Location::new(line),
            };
            input.exists()?.then_some(input).ok_or_else(|| ArchiveError::BadListLine {
                list: list.clone(),
                line: index + 1,
                input: line.to_owned(),
            })
        })
        .collect();
    // In order, so that the first bad line is the one that is named.
    located.into_iter().collect()
}

fn is_relative(line: &str) -> bool {
    !line.contains("://") && local::to_path(line).is_relative()
}

#[cfg(all(test, unix))]
mod tests {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt, os::unix::fs::symlink};

    use super::*;

    fn folder(files: &[&str]) -> (tempfile::TempDir, Location) {
        let guard = tempfile::tempdir().unwrap();
        let top = Location::new(guard.path());
        files.iter().for_each(|file| top.join(file).write_unsynced(b"scan").unwrap());
        (guard, top)
    }

    fn ids(inputs: &[Location], exclude: Option<&Location>, part: Part) -> Vec<String> {
        list(inputs, exclude, part).unwrap().files.iter().map(Page::id).collect()
    }

    #[test]
    fn litter_the_output_and_looping_links_are_passed_over() {
        let (guard, top) = folder(&[
            "b/2.TIF",
            "a.png",
            "b/notes.xml",
            "b/._2.TIF",
            "@eaDir/a.jpg",
            ".cache/a.png",
            "out/x.png",
        ]);
        symlink(guard.path(), guard.path().join("b/loop")).unwrap();
        symlink("a.png", guard.path().join("link.png")).unwrap();
        symlink("gone.png", guard.path().join("broken.png")).unwrap();
        let listed = ids(std::slice::from_ref(&top), Some(&top.join("out")), Part::WHOLE);
        assert_eq!(listed, ["a.png", "b/2.TIF", "link.png"]);
    }

    #[test]
    fn ids_start_at_the_deepest_common_folder_and_count_once() {
        let (_guard, top) = folder(&["v/a/1.png", "v/ab/2.png"]);
        let inputs = ["v/a", "v/ab/2.png", "v/a/1.png"].map(|name| top.join(name));
        assert_eq!(ids(&inputs, None, Part::WHOLE), ["a/1.png", "ab/2.png"]);
        assert_eq!(ids(&inputs[1..2], None, Part::WHOLE), ["2.png"]);
    }

    #[test]
    fn parts_cover_the_listing_once() {
        let (_guard, top) = folder(&["1.png", "2.png", "3.png", "4.png", "5.png"]);
        let inputs = [top];
        for of in [1, 2, 7] {
            let parts = (1..=of).flat_map(|number| ids(&inputs, None, Part { number, of }));
            assert_eq!(parts.collect::<Vec<_>>(), ids(&inputs, None, Part::WHOLE));
        }
        assert!(["0/3", "4/3", "3", "a/b"].iter().all(|text| text.parse::<Part>().is_err()));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_name_in_latin_1_can_be_opened_from_its_id() {
        let (guard, top) = folder(&[]);
        std::fs::write(guard.path().join(OsStr::from_bytes(b"Zo\xeb.png")), "scan").unwrap();
        let listed = ids(std::slice::from_ref(&top), None, Part::WHOLE);
        assert_eq!(top.join(&listed[0]).read().unwrap(), b"scan");
    }

    #[test]
    fn a_list_is_read_as_people_save_it() {
        let (_guard, top) = folder(&["a b.png", "c.png"]);
        let file = top.join("list.txt");
        let typed = format!("\u{feff}\"a b.png\" \r\n\r\n{top}/c.png\r\n");
        let utf16: Vec<u8> = typed.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [typed.as_bytes(), &utf16] {
            file.write(bytes).unwrap();
            assert_eq!(read_list(&file).unwrap(), [top.join("a b.png"), top.join("c.png")]);
        }
        file.write(b"c.png\n\nd.png\n").unwrap();
        assert!(read_list(&file).unwrap_err().to_string().contains("line 3: \"d.png\""));
    }
}
