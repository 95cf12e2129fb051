//! Which pages are by one hand?

use ductus_retrieval::cluster;
use serde::Serialize;

use crate::{AnswerError, Archive};

/// An archive's pages, grouped into hands.
#[derive(Clone, Debug)]
pub struct Hands(Vec<Hand>);

/// The pages that one writer seems to have written.
#[derive(Clone, Debug)]
pub struct Hand {
    /// Its place by size, from 1 for the largest.
    pub number: usize,
    /// Its pages' ids, sorted.
    pub pages: Vec<String>,
}

/// One page with its hand.
#[derive(Debug, Serialize)]
pub struct PageHand<'a> {
    /// The page's id.
    pub id: &'a str,
    /// The hand's number.
    pub hand: usize,
}

impl Archive {
    /// Groups the pages into hands. It needs neither labels nor the number of hands.
    pub fn hands(&self) -> Result<Hands, AnswerError> {
        self.store.check(|_| true)?;
        let hand_of = cluster::hands(self.searchable()?)?;
        let count = hand_of.iter().max().map_or(0, |&last| last as usize + 1);
        let mut hands: Vec<Hand> =
            (1..=count).map(|number| Hand { number, pages: Vec::new() }).collect();
        for &row in &self.rows_by_id {
            hands[hand_of[row] as usize].pages.push(self.id(row).into());
        }
        Ok(Hands(hands))
    }
}

impl Hands {
    /// Every hand, the largest first.
    pub fn all(&self) -> &[Hand] {
        &self.0
    }

    /// The hand with that number.
    pub fn get(&self, number: usize) -> Option<&Hand> {
        self.0.get(number.checked_sub(1)?)
    }

    /// Every page, hand by hand.
    pub fn pages(&self) -> Vec<PageHand<'_>> {
        let mut pages = Vec::new();
        for hand in &self.0 {
            pages.extend(hand.pages.iter().map(|id| PageHand { id, hand: hand.number }));
        }
        pages
    }

    /// How many pages and hands there are, in one line.
    pub fn summary(&self) -> String {
        let pages: usize = self.0.iter().map(|hand| hand.pages.len()).sum();
        let single = self.0.iter().filter(|hand| hand.pages.len() == 1).count();
        format!("pages: {pages}; hands: {}, of which {single} with a single page", self.0.len())
    }
}
