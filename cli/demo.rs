//! `ductus demo`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use ductus::{Archive, Job, Location, RunOptions, SearchOptions};

use crate::{output::Format, process_args::ResourceArgs};

/// Enough hands that a search could go wrong, and few enough for the demo to take seconds.
const WRITERS: u32 = 24;
const PAGES_EACH: u32 = 4;
const QUERY: &str = "w007_1.png";
const NOTICE: &str =
    "These pages are synthetic: `ductus demo` drew them, and no person wrote them.\n";

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the pages and their archive
    #[arg(long, value_name = "DIR", default_value = "ductus-demo")]
    out: PathBuf,
}

pub fn run(Args { out }: Args) -> anyhow::Result<()> {
    let scans = out.join("scans");
    let archive = out.join("archive");
    draw(&out, &scans).with_context(|| format!("cannot draw the demo in {}", out.display()))?;
    let job = Job::new(vec![Location::new(&scans)], Location::new(&archive));
    let resources = ResourceArgs::default().resources();
    crate::run::execute(job, &RunOptions { resources, ..RunOptions::default() })?;

    let opened = Archive::open(&archive)?;
    let options = SearchOptions { top: 5, rerank: false, exclude: None };
    let answers = opened.search_samples(&opened.samples_of(&[QUERY.to_owned()])?, options)?;
    let scans = scans.display();
    let archive = archive.display();
    writeln!(
        io::stdout(),
        "{scans} holds {} synthetic pages: {PAGES_EACH} by each of {WRITERS} made-up hands, and \
         easier than real ones.\nA name starts with its writer, which ductus was not told. \
         The pages most like {QUERY}:\n",
        WRITERS * PAGES_EACH
    )?;
    crate::search::print(&answers, Format::default())?;
    Ok(writeln!(
        io::stdout(),
        "\nTry next:\n  ductus serve {archive}\n  ductus evaluate {archive} --labels prefix\n  \
         ductus run YOUR-SCANS --out YOUR-ARCHIVE"
    )?)
}

/// Draws the pages, unless an earlier demo has.
fn draw(out: &Path, scans: &Path) -> anyhow::Result<()> {
    let notice = out.join("README.txt");
    std::fs::create_dir_all(out)?;
    let ours = std::fs::read(&notice).is_ok_and(|text| text == NOTICE.as_bytes());
    anyhow::ensure!(
        ours || out.read_dir()?.next().is_none(),
        "it holds other files; choose another --out"
    );
    std::fs::write(notice, NOTICE)?;
    if !scans.join("labels.csv").exists() {
        ductus::synthetic::write_archive(scans, 0, WRITERS, PAGES_EACH)?;
    }
    Ok(())
}
