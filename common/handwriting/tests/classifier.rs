//! The built-in classifier and its file.

use ductus_handwriting::Classifier;
use ductus_ink::Finder;

#[test]
fn every_turn_of_a_page_is_undone_and_no_handwriting_is_taken_for_print() {
    for writer in 0..12 {
        let ink = Finder::V2.find(&ductus_synth::page(7, writer, 1)).unwrap();
        for quarters in 0..4 {
            let turned = ink.turned(quarters);
            let examination = Classifier::built_in().examine(&turned);
            assert_eq!((examination.quarter_turns() + quarters) % 4, 0, "writer {writer}");
            assert!(examination.split().is_none(), "writer {writer}");
        }
    }
}

#[test]
fn a_cut_off_file_and_absurd_weights_are_refused() {
    let bytes = Classifier::built_in().to_bytes();
    assert!(Classifier::from_bytes(bytes).is_ok());
    for length in [0, 100, bytes.len() - 1] {
        assert!(Classifier::from_bytes(&bytes[..length]).is_err());
    }
    let mut absurd = bytes.to_vec();
    absurd[bytes.len() - 4..].copy_from_slice(&f32::NAN.to_le_bytes());
    assert!(Classifier::from_bytes(&absurd).is_err());
}
