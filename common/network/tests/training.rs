//! Whole trainings on synthetic writers, through the public interface.

use ductus_ink::Ink;
use ductus_network::training::{Corpus, Part, Settings, TooFewClasses, Trainer};
use ductus_network::{Architecture, Configuration, FileError};

const PAGES_EACH: usize = 3;

fn ink(index: usize) -> Result<Option<Ink>, TooFewClasses> {
    let page = ductus_synth::page(1, (index / PAGES_EACH) as u32, (index % PAGES_EACH) as u32);
    Ok(ductus_ink::Finder::V2.find(&page).ok())
}

fn writers(count: usize) -> Vec<Option<u32>> {
    (0..count * PAGES_EACH).map(|index| Some((index / PAGES_EACH) as u32)).collect()
}

fn trainer(count: usize, patches: u64, seed: u64) -> Trainer {
    let architecture = Architecture::new(Configuration::B, 64).unwrap();
    let corpus = Corpus::labelled(&writers(count), seed, ink).unwrap();
    Trainer::new(corpus, Settings { architecture, patches, seed })
}

fn finish(trainer: &mut Trainer) -> Vec<u8> {
    while !trainer.is_finished() {
        trainer.step();
    }
    trainer.network().to_bytes()
}

#[test]
fn it_learns_to_name_the_writers_of_pages_that_it_never_saw() {
    let mut trainer = trainer(6, 20_000, 1);
    finish(&mut trainer);
    let accuracy = trainer.score(Part::HeldBack).unwrap().accuracy();
    assert!(accuracy > 2.0 / 6.0, "{accuracy} is not twice what guessing gives");
}

#[test]
fn neither_threads_nor_an_interruption_change_the_network() {
    let on_threads = |count| rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    let whole = on_threads(1).install(|| finish(&mut trainer(2, 2000, 1)));
    let (mut stopped, mut resumed) = (trainer(2, 2000, 1), trainer(2, 2000, 1));
    stopped.step();
    resumed.resume(&stopped.checkpoint()).unwrap();
    assert_eq!(resumed.patches(), stopped.patches());
    assert!(on_threads(3).install(|| finish(&mut resumed)) == whole);
    assert!(finish(&mut trainer(2, 2000, 2)) != whole, "the seed has no effect");
}

#[test]
fn a_checkpoint_of_other_pages_or_settings_is_refused() {
    let checkpoint = trainer(2, 2000, 1).checkpoint();
    for mut other in [trainer(3, 2000, 1), trainer(2, 3000, 1), trainer(2, 2000, 2)] {
        assert!(matches!(other.resume(&checkpoint), Err(FileError::OtherTraining)));
    }
}

#[test]
fn unlabelled_and_unreadable_pages_are_left_out() {
    let mut labels = writers(4);
    labels[..PAGES_EACH].fill(None);
    let read = |index| if index >= 3 * PAGES_EACH { Ok(None) } else { ink(index) };
    let corpus = Corpus::labelled(&labels, 0, read).unwrap();
    assert_eq!(corpus.classes(), 2);
    assert_eq!([Part::Training, Part::HeldBack].map(|part| corpus.pages(part)), [5, 1]);
    assert!(Corpus::labelled(&writers(1), 0, ink).is_err());
}
