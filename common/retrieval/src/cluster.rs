//! Groups pages into hands by average linkage on the nearest-neighbour graph.
//!
//! The linkage of two groups is the mean score of their pairs. The closest two are merged until
//! none are closer than a page's nearest stranger would be by chance, so the number of hands need
//! not be known. Only groups that an edge joins are compared, and by a sample of their pages, which
//! keeps the work linear in the edges.

use std::collections::{BinaryHeap, HashMap};

use ductus_numeric::dot;

use crate::background::Background;
use crate::gallery::{Gallery, index_for};
use crate::scores::Hit;
use crate::spread;

/// The neighbours of a page in the graph.
pub(crate) const NEIGHBOURS: usize = 10;
/// The pages that stand for a group.
const DELEGATES: usize = 12;

/// Each page's hand. Hands are numbered from 0, the largest first.
pub fn hands(gallery: Gallery) -> Vec<u32> {
    let threshold = Background::of(gallery.rows).threshold(1.0);
    link(gallery.rows, &gallery.neighbours(NEIGHBOURS), threshold)
}

/// Each page's group, once no two groups have a linkage of `threshold`.
pub(crate) fn link(rows: &[&[f32]], neighbours: &[Vec<Hit>], threshold: f32) -> Vec<u32> {
    let mut groups = Groups::new(rows);
    let edges = neighbours.iter().enumerate().flat_map(|(page, hits)| {
        let close = hits.iter().filter(|hit| hit.score >= threshold);
        close.map(move |hit| Edge::new(hit.score, [page, hit.page], [1, 1]))
    });
    groups.merge_along(edges.collect(), threshold);
    // All the neighbours of a page in a long volume are in that volume, so the graph does not
    // join two volumes by one hand. Large groups therefore look for neighbours among each other.
    while groups.merge_along(groups.edges_among_large(), threshold) {}
    groups.numbered()
}

/// Two groups, with their linkage as it was when they had those sizes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    /// In fixed point, which a heap can order.
    linkage: i32,
    groups: [usize; 2],
    sizes: [usize; 2],
}

impl Edge {
    fn new(linkage: f32, groups: [usize; 2], sizes: [usize; 2]) -> Self {
        Self { linkage: (linkage * (1 << 30) as f32) as i32, groups, sizes }
    }
}

/// A partition of the pages. A group goes by the number of one of its pages.
struct Groups<'a> {
    rows: &'a [&'a [f32]],
    group_of: Vec<usize>,
    members: Vec<Vec<usize>>,
    /// The size at which each group last chose its delegates: they are among that many first
    /// members. A large group chooses again only once it has grown by a fifth.
    sampled: Vec<usize>,
}

impl<'a> Groups<'a> {
    fn new(rows: &'a [&'a [f32]]) -> Self {
        let pages = 0..rows.len();
        Self {
            rows,
            group_of: pages.clone().collect(),
            members: pages.map(|page| vec![page]).collect(),
            sampled: vec![1; rows.len()],
        }
    }

    /// Merges the closest groups first, and says whether any merged. A merged group is no closer
    /// to a third than its closer part was, so an old edge need only be renewed when it comes up.
    fn merge_along(&mut self, mut edges: BinaryHeap<Edge>, threshold: f32) -> bool {
        let mut renewed = HashMap::new();
        let mut merged = false;
        while let Some(edge) = edges.pop() {
            let [a, b] = edge.groups.map(|page| self.group_of[page]);
            let sizes = [a, b].map(|group| self.sampled[group]);
            if a == b {
                continue;
            } else if (edge.groups, edge.sizes) == ([a, b], sizes) {
                self.merge(a, b);
                merged = true;
            } else if renewed.insert([a.min(b), a.max(b)], sizes[0] + sizes[1])
                != Some(sizes[0] + sizes[1])
            {
                let linkage = dot(&self.mean(a), &self.mean(b));
                edges.extend((linkage >= threshold).then(|| Edge::new(linkage, [a, b], sizes)));
            }
        }
        merged
    }

    fn merge(&mut self, a: usize, b: usize) {
        let (kept, gone) =
            if self.members[a].len() >= self.members[b].len() { (a, b) } else { (b, a) };
        let moved = std::mem::take(&mut self.members[gone]);
        moved.iter().for_each(|&page| self.group_of[page] = kept);
        self.members[kept].extend(moved);
        if self.members[kept].len() * 5 >= self.sampled[kept] * 6 {
            self.sampled[kept] = self.members[kept].len();
        }
    }

    /// The mean of a group's delegates.
    fn mean(&self, group: usize) -> Vec<f32> {
        let delegates = spread(self.sampled[group], DELEGATES);
        let weight = 1.0 / delegates.len() as f32;
        crate::weighted_sum(delegates.map(|at| (self.rows[self.members[group][at]], weight)))
    }

    /// Edges, yet to be measured, from each large group to the large groups nearest to it.
    fn edges_among_large(&self) -> BinaryHeap<Edge> {
        let large: Vec<usize> = (0..self.rows.len())
            .filter(|&group| self.members[group].len() > NEIGHBOURS / 2)
            .collect();
        let rows: Vec<&[f32]> = large.iter().map(|&group| self.rows[group]).collect();
        let neighbours =
            Gallery { rows: &rows, index: index_for(&rows).as_ref() }.neighbours(NEIGHBOURS / 2);
        let pairs = large
            .iter()
            .zip(&neighbours)
            .flat_map(|(&group, hits)| hits.iter().map(move |hit| (group, hit.page)));
        pairs.map(|(group, other)| Edge::new(1.0, [group, large[other]], [0, 0])).collect()
    }

    fn numbered(mut self) -> Vec<u32> {
        self.members.retain(|members| !members.is_empty());
        self.members.sort_by_cached_key(|members| {
            (std::cmp::Reverse(members.len()), members.iter().min().copied())
        });
        let mut numbers = vec![0; self.rows.len()];
        for (number, members) in (0..).zip(&self.members) {
            members.iter().for_each(|&page| numbers[page] = number);
        }
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Population, exact_dot};

    #[test]
    fn hands_of_any_size_are_found_without_their_number() {
        let population =
            Population::new(19, &[vec![90, 30, 7], vec![3; 20], vec![1; 20]].concat(), 4000, 0.25);
        let found = hands(Gallery { rows: &population.rows(), index: None });
        assert_eq!(found, population.writers);
    }

    #[test]
    fn volumes_of_one_hand_join_though_no_edge_does() {
        let volumes = Population::new(23, &[vec![15; 4], vec![1; 60]].concat(), 2000, 0.5);
        let hands_of = Population::new(29, &[vec![45, 15], vec![1; 60]].concat(), 2000, 1.0);
        let mix = |(a, b): (&[f32], &[f32])| crate::weighted_sum([(a, 0.8), (b, 0.6)].into_iter());
        let vectors: Vec<Vec<f32>> =
            volumes.rows().into_iter().zip(hands_of.rows()).map(mix).collect();
        let rows = crate::slices(&vectors);
        assert_eq!(
            link(&rows, &Gallery { rows: &rows, index: None }.neighbours(NEIGHBOURS), 0.2),
            hands_of.writers
        );
    }

    #[test]
    fn small_groups_are_those_of_plain_average_linkage() {
        let population = Population::new(31, &[2; 20], 24, 0.4);
        let rows = population.rows();
        let linkage = |a: &[usize], b: &[usize]| {
            let pairs = a.iter().flat_map(|&a| b.iter().map(move |&b| (a, b)));
            pairs.map(|(a, b)| exact_dot(rows[a], rows[b])).sum::<f64>()
                / (a.len() * b.len()) as f64
        };
        let mut naive: Vec<Vec<usize>> = (0..rows.len()).map(|page| vec![page]).collect();
        loop {
            let pairs = (0..naive.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let linked = pairs.map(|(a, b)| (linkage(&naive[a], &naive[b]), a, b));
            let Some((0.25.., a, b)) = linked.max_by(|x, y| x.0.total_cmp(&y.0)) else { break };
            let moved = naive.remove(b);
            naive[a].extend(moved);
        }
        let found = link(&rows, &Gallery { rows: &rows, index: None }.neighbours(rows.len()), 0.25);
        assert_eq!(found.iter().max(), Some(&(naive.len() as u32 - 1)));
        assert!(naive.iter().all(|group| group.iter().all(|&page| found[page] == found[group[0]])));
    }
}
