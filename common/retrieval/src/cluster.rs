//! Groups pages into hands by average linkage on the nearest-neighbour graph.
//!
//! The linkage of two groups is the mean score of their pairs, which is the dot product of their
//! mean vectors. The closest two groups are merged until none are closer than a page's nearest
//! stranger would be by chance, so the number of hands need not be known. Only groups that an edge
//! joins are compared, and by a sample of their pages, which keeps the work linear in the edges.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use ductus_numeric::{dot, spread};

use crate::hits::Hit;
use crate::index::indexed_if_large;
use crate::store::{StoreError, Subset, VectorStore};
use crate::strangers::StrangerScores;

/// The neighbours of a page in the graph. With 5 or 20 the adjusted Rand index is the same on
/// `icdar2013-train`, `khatt` and `copiste`, and re-ranked mAP is within 0.1 points. Their writers
/// have few pages; 10 leaves room for hands with more.
pub(crate) const NEIGHBOURS: usize = 10;
/// The most pages whose mean stands for a group's. On those sets 12 give the same index as all
/// pages do: 0.973 on `icdar2013-train`, where 3 give 0.960 and 1 gives 0.657.
const GROUP_SAMPLE: usize = 12;
/// A group is sampled again once it has grown by one part in this many. Each new sample makes all
/// its linkages stale, and a large group that grew page by page would pay for that at every step.
const RESAMPLING_GROWTH: usize = 5;
/// From this size on, the group's own pages can fill half of each page's edges, and so may crowd
/// out the edges to the rest of its hand.
const LARGE_GROUP: usize = NEIGHBOURS / 2 + 1;
/// The other large groups that a large group is compared with in one round. Rounds repeat until
/// nothing merges, so a few are enough.
const LARGE_GROUP_NEIGHBOURS: usize = 5;

/// Each row's hand. Hands are numbered from 0, the largest first.
pub fn hands(store: &dyn VectorStore) -> Result<Vec<u32>, StoreError> {
    let threshold = StrangerScores::estimate(store)?.threshold(1.0);
    average_linkage(store, &store.neighbours(NEIGHBOURS)?, threshold)
}

/// Each row's group, once no two groups have a linkage of `threshold`.
pub(crate) fn average_linkage(
    store: &dyn VectorStore,
    neighbours: &[Vec<Hit>],
    threshold: f32,
) -> Result<Vec<u32>, StoreError> {
    let mut edges = Vec::new();
    for (row, hits) in neighbours.iter().enumerate() {
        for hit in hits.iter().filter(|hit| hit.score >= threshold) {
            edges.push(Edge::new(hit.score, [row, hit.row], [1, 1]));
        }
    }
    let mut groups = Groups::new(store);
    groups.merge_along(edges, threshold)?;
    // All the neighbours of a page in a long volume are in that volume, so the graph does not
    // join two volumes by one hand. Large groups therefore look for neighbours among each other.
    while groups.merge_along(groups.edges_among_large()?, threshold)? {}
    Ok(groups.numbered())
}

/// Two groups that may be merged.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    /// In fixed point, which a heap can order.
    linkage: i32,
    groups: [usize; 2],
    /// The groups' [`Groups::sampled_size`] when the linkage was measured. If either has changed
    /// since, the linkage is stale.
    sampled_sizes: [usize; 2],
}

impl Edge {
    fn new(linkage: f32, groups: [usize; 2], sampled_sizes: [usize; 2]) -> Self {
        Self { linkage: (linkage * (1 << 30) as f32) as i32, groups, sampled_sizes }
    }

    /// An edge that comes up first and is stale, so that its linkage is then measured.
    fn unmeasured(groups: [usize; 2]) -> Self {
        Self::new(1.0, groups, [0, 0])
    }
}

/// A partition of the rows. A group goes by the number of one of its rows.
struct Groups<'a> {
    store: &'a dyn VectorStore,
    group_of: Vec<usize>,
    members: Vec<Vec<usize>>,
    /// The size of each group when it was last sampled. The sample is spread over that many of its
    /// first members.
    sampled_size: Vec<usize>,
}

impl<'a> Groups<'a> {
    /// Each row in a group of its own.
    fn new(store: &'a dyn VectorStore) -> Self {
        let rows = store.row_count();
        Self {
            store,
            group_of: (0..rows).collect(),
            members: (0..rows).map(|row| vec![row]).collect(),
            sampled_size: vec![1; rows],
        }
    }

    /// Merges the closest groups first, and says whether any merged.
    ///
    /// A merged group is no closer to a third than its closer part was. A stale linkage is thus an
    /// upper bound, and need only be measured again when its edge reaches the top of the heap.
    fn merge_along(&mut self, edges: Vec<Edge>, threshold: f32) -> Result<bool, StoreError> {
        let mut edges = BinaryHeap::from(edges);
        // Many edges join the same two groups, and one measurement serves them all.
        let mut measured_at_size = HashMap::new();
        let mut has_merged = false;
        while let Some(edge) = edges.pop() {
            let [a, b] = edge.groups.map(|row| self.group_of[row]);
            if a == b {
                continue;
            }
            let sizes = [self.sampled_size[a], self.sampled_size[b]];
            if edge.groups == [a, b] && edge.sampled_sizes == sizes {
                self.merge(a, b);
                has_merged = true;
                continue;
            }
            let size = sizes[0] + sizes[1];
            if measured_at_size.insert([a.min(b), a.max(b)], size) == Some(size) {
                continue;
            }
            let linkage = dot(&self.sample_mean(a)?, &self.sample_mean(b)?);
            if linkage >= threshold {
                edges.push(Edge::new(linkage, [a, b], sizes));
            }
        }
        Ok(has_merged)
    }

    /// Moves the smaller group into the larger.
    fn merge(&mut self, mut kept: usize, mut emptied: usize) {
        if self.members[kept].len() < self.members[emptied].len() {
            std::mem::swap(&mut kept, &mut emptied);
        }
        for row in std::mem::take(&mut self.members[emptied]) {
            self.group_of[row] = kept;
            self.members[kept].push(row);
        }
        let size = self.members[kept].len();
        let growth = size - self.sampled_size[kept];
        if growth * RESAMPLING_GROWTH >= self.sampled_size[kept] {
            self.sampled_size[kept] = size;
        }
    }

    fn sample_mean(&self, group: usize) -> Result<Vec<f32>, StoreError> {
        let sample = spread(self.sampled_size[group], GROUP_SAMPLE);
        let rows: Vec<usize> = sample.map(|at| self.members[group][at]).collect();
        Ok(crate::mean(&self.store.fetch(&rows)?))
    }

    /// Edges from each large group to the large groups nearest to it, judged by one row of each.
    fn edges_among_large(&self) -> Result<Vec<Edge>, StoreError> {
        let large: Vec<usize> = (0..self.members.len())
            .filter(|&group| self.members[group].len() >= LARGE_GROUP)
            .collect();
        let store = indexed_if_large(Subset { store: self.store, rows: &large })?;
        let mut edges = Vec::new();
        for (&group, hits) in large.iter().zip(store.neighbours(LARGE_GROUP_NEIGHBOURS)?) {
            edges.extend(hits.iter().map(|hit| Edge::unmeasured([group, large[hit.row]])));
        }
        Ok(edges)
    }

    /// Each row's group, with the groups numbered by size and then by their first rows.
    fn numbered(mut self) -> Vec<u32> {
        self.members.retain(|rows| !rows.is_empty());
        self.members.sort_by_cached_key(|rows| (Reverse(rows.len()), rows.iter().min().copied()));
        let mut numbers = vec![0; self.group_of.len()];
        for (number, rows) in (0..).zip(&self.members) {
            for &row in rows {
                numbers[row] = number;
            }
        }
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Population, exact_dot, mix};

    #[test]
    fn hands_of_any_size_are_found_without_their_number() {
        let population =
            Population::new(19, &[vec![90, 30, 7], vec![3; 20], vec![1; 20]].concat(), 4000, 0.25);
        assert_eq!(hands(&population.vectors).unwrap(), population.writers);
    }

    #[test]
    fn volumes_of_one_hand_join_though_no_edge_does() {
        let volumes = Population::new(23, &[vec![15; 4], vec![1; 60]].concat(), 2000, 0.5);
        let hands = Population::new(29, &[vec![45, 15], vec![1; 60]].concat(), 2000, 1.0);
        let pages = volumes.vectors.iter().zip(&hands.vectors);
        let store: Vec<Vec<f32>> =
            pages.map(|(volume, hand)| mix(volume, 0.8, hand, 0.6)).collect();
        let neighbours = store.neighbours(NEIGHBOURS).unwrap();
        assert_eq!(average_linkage(&store, &neighbours, 0.2).unwrap(), hands.writers);
    }

    fn naive_linkage(vectors: &[Vec<f32>], a: &[usize], b: &[usize]) -> f64 {
        let pairs = a.iter().flat_map(|&a| b.iter().map(move |&b| (a, b)));
        let sum: f64 = pairs.map(|(a, b)| exact_dot(&vectors[a], &vectors[b])).sum();
        sum / (a.len() * b.len()) as f64
    }

    #[test]
    fn small_groups_are_those_of_plain_average_linkage() {
        let vectors = Population::new(31, &[2; 20], 24, 0.4).vectors;
        let mut naive: Vec<Vec<usize>> = (0..vectors.len()).map(|row| vec![row]).collect();
        loop {
            let pairs = (0..naive.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let linked = pairs.map(|(a, b)| (naive_linkage(&vectors, &naive[a], &naive[b]), a, b));
            let Some((0.25.., a, b)) = linked.max_by(|x, y| x.0.total_cmp(&y.0)) else { break };
            let moved = naive.remove(b);
            naive[a].extend(moved);
        }
        let neighbours = vectors.neighbours(vectors.len()).unwrap();
        let found = average_linkage(&vectors, &neighbours, 0.25).unwrap();
        assert_eq!(found.iter().max(), Some(&(naive.len() as u32 - 1)));
        assert!(naive.iter().all(|group| group.iter().all(|&row| found[row] == found[group[0]])));
    }
}
