//! Reports as single HTML files, with no script and nothing loaded from outside.

mod evaluation;
mod plot;
mod verification;

use base64::prelude::{BASE64_STANDARD, Engine};
use ductus::Archive;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use evaluation::evaluation;
pub use verification::verification;

const STYLE: &str = concat!(include_str!("../../page/theme.css"), include_str!("report.css"));

/// A whole document: `body`, and below it what is needed to compute it again.
fn document(title: &str, archive: &Archive, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                (body)
                h2 { "Versions" }
                table {
                    tr { th { "ductus" } td { (env!("CARGO_PKG_VERSION")) } }
                    tr { th { "Archive" } td { (archive.location()) } }
                    tr { th { "Archive format" } td { (archive.manifest().format_version) } }
                    tr { th { "Model (BLAKE3)" } td { code { (archive.manifest().model_hash) } } }
                }
            }
        }
    };
    page.into_string()
}

fn embedded(jpeg: &[u8], name: &str) -> Markup {
    html! { img src={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(jpeg)) } alt=(name); }
}
