use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;

const LEASE: Duration = Duration::from_secs(30);
const SECOND: Duration = Duration::from_secs(1);

fn table(tasks: usize, workers: u64) -> (Table, Instant) {
    let mut table = Table::new(LEASE, 100);
    let now = Instant::now();
    (0..workers).for_each(|worker| table.join(worker, now));
    table.begin(vec![false; tasks], false);
    (table, now)
}

#[derive(Clone, Debug)]
enum Event {
    Join(WorkerId),
    Leave(WorkerId),
    Ask(WorkerId),
    Beat(WorkerId),
    /// Of any lease that was ever granted, so reports come late, twice and from the departed.
    Report(prop::sample::Index),
    Fail(prop::sample::Index),
    Wait(u32),
    NextStage,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        3 => (0..4u64).prop_map(Event::Join),
        1 => (0..4u64).prop_map(Event::Leave),
        9 => (0..4u64).prop_map(Event::Ask),
        3 => (0..4u64).prop_map(Event::Beat),
        4 => any::<prop::sample::Index>().prop_map(Event::Report),
        2 => any::<prop::sample::Index>().prop_map(Event::Fail),
        3 => (0..25u32).prop_map(Event::Wait),
        1 => Just(Event::NextStage),
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

    #[test]
    fn any_history_counts_each_task_exactly_once(
        tasks in 1..7usize,
        events in prop::collection::vec(event(), 0..90),
    ) {
        let (mut table, mut now) = table(tasks, 2);
        let mut grants = Vec::new();
        let mut counted = vec![0; tasks];
        let mut stage = 0;
        for event in events {
            match event {
                Event::Join(worker) if table.held(worker).is_none() => table.join(worker, now),
                Event::Leave(worker) => table.leave(worker),
                Event::Ask(worker) => {
                    if let Some(grant) = table.grant(worker, now) {
                        prop_assert_eq!(counted[grant.index], 0);
                        grants.push((worker, grant, stage));
                    }
                }
                Event::Beat(worker) => {
                    let own: Vec<_> = grants.iter().filter(|g| g.0 == worker).collect();
                    let running: Vec<_> = own.iter().map(|g| g.1.id).collect();
                    let over = own.iter().filter(|g| g.2 != stage || counted[g.1.index] > 0);
                    if let Some(unneeded) = table.renew(worker, &running, now) {
                        prop_assert_eq!(unneeded, over.map(|g| g.1.id).collect::<Vec<_>>());
                    }
                }
                Event::Report(pick) if !grants.is_empty() => {
                    let &(worker, grant, from) = pick.get(&grants);
                    let is_news = from == stage && counted[grant.index] == 0;
                    prop_assert_eq!(table.complete(worker, grant.id, now), is_news);
                    counted[grant.index] += u32::from(is_news);
                }
                Event::Fail(pick) if !grants.is_empty() => {
                    table.fail(pick.get(&grants).0, pick.get(&grants).1.id, now);
                }
                Event::Wait(seconds) => {
                    now += SECOND * seconds;
                    table.expire(now);
                }
                Event::NextStage => {
                    table.begin(vec![false; tasks], true);
                    counted = vec![0; tasks];
                    stage += 1;
                }
                _ => {}
            }
            for (index, &count) in counted.iter().enumerate() {
                let holders = table.workers.values().filter(|w| w.leases.contains_key(&index)).count();
                prop_assert!(holders <= 2 && holders == usize::from(table.tasks[index].holders));
                prop_assert_eq!(table.pending.contains(&index), count == 0 && holders == 0);
            }
        }

        // Everybody vanishes, and one newcomer finishes whatever is left.
        now += 2 * LEASE;
        table.expire(now);
        table.join(9, now);
        while let Some(grant) = table.grant(9, now) {
            counted[grant.index] += u32::from(table.complete(9, grant.id, now));
        }
        prop_assert_eq!(counted, vec![1; tasks]);
    }
}

#[test]
fn only_a_vanished_worker_makes_a_task_suspect() {
    let (mut table, now) = table(1, 2);
    table.grant(0, now).unwrap();
    table.leave(0);
    assert!(!table.grant(1, now).unwrap().suspect);
    assert_eq!(table.expire(now + LEASE + SECOND), (vec![1], None));
    table.join(2, now);
    assert!(table.grant(2, now).unwrap().suspect);
}

#[test]
fn a_lease_whose_reply_was_lost_runs_out_while_its_worker_lives() {
    let (mut table, now) = table(1, 1);
    table.grant(0, now).unwrap();
    table.renew(0, &[], now + LEASE);
    assert_eq!(table.expire(now + LEASE + SECOND), (vec![], None));
    assert!(table.grant(0, now + LEASE + SECOND).is_some());
}

#[test]
fn an_idle_worker_gets_a_backup_of_the_oldest_slow_task() {
    let (mut table, now) = table(3, 3);
    let grants = [0, 1, 2].map(|worker| table.grant(worker, now).unwrap());
    table.complete(2, grants[2].id, now + 3 * SECOND);
    assert_eq!(table.grant(2, now + 5 * SECOND), None);
    assert_eq!(table.grant(2, now + 6 * SECOND).unwrap().id, grants[0].id);
}

#[test]
fn workers_get_their_own_tasks_again_but_nobody_waits_for_them() {
    let (mut table, now) = table(2, 2);
    for worker in [0, 1] {
        let grant = table.grant(worker, now).unwrap();
        table.complete(worker, grant.id, now);
    }
    table.begin([false; 2], true);
    let own = table.grant(1, now).unwrap();
    table.complete(1, own.id, now);
    assert_eq!((own.index, table.grant(1, now).unwrap().index), (1, 0));
}

#[test]
fn a_task_is_hopeless_only_when_every_worker_has_failed_it() {
    let (mut table, now) = table(1, 2);
    let later = now + 9 * SECOND;
    let id = table.grant(0, now).unwrap().id;
    assert!(!table.fail(0, id, now));
    assert_eq!(table.grant(0, later), None);
    table.grant(1, later).unwrap();
    assert!(!table.fail(1, id, later));
    table.grant(0, later).unwrap();
    assert!(table.fail(0, id, later));
}
