//! Making a damaged world start again, with as much as can be kept.
//!
//! Planning only reads. Carrying it out first links each file that it will replace or remove into
//! the world's `damaged/` folder, so nothing is ever deleted. It may be cut off and run again.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::verify::Audit;
use super::{OpsError, StoredWorld};
use crate::history::snapshot::{Catalog, Listed};
use crate::history::{Base, HistoryError, Opened, WorldFiles, apply_frames, recover, wasm_name};
use crate::log::{Context, DiskError, Frame, OpenError, Salvage, Segments, remove_durably};
use crate::runtime::{Clock, WasmOptions, WasmRuntime};
use crate::txn::{Executor, Publish};

/// Acknowledged transactions that a repair cannot bring back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The first.
    pub first_txn: u64,
    /// The last of which any trace is left; `None` if there is no trace that there were any.
    pub last_txn: Option<u64>,
}

/// What is wrong with a world, and what a repair would do about it.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The damage. If there is none, there is nothing to do.
    pub problems: Vec<String>,
    /// The last transaction that is kept.
    pub keeps_txn: u64,
    /// Its time, in microseconds since the Unix epoch.
    pub keeps_time: i64,
    /// What is lost after it.
    pub loss: Option<Loss>,
    /// The world can no longer be read as it was before this transaction.
    pub forgets_before: Option<u64>,
    /// The files that go to `damaged/`.
    pub files: Vec<PathBuf>,
    /// The module that the world runs, if its file is damaged or missing.
    pub lost_module: Option<String>,
    #[serde(skip)]
    cut: Option<Cut>,
}

/// Where the log is to end, and the snapshot that leads there.
struct Cut {
    log: Salvage,
    base: Option<Listed>,
}

/// What a repair did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Repaired {
    /// The transaction at which the world now starts.
    pub txn: u64,
    /// Where the damaged files are.
    pub moved_to: PathBuf,
}

impl StoredWorld<'_> {
    /// Works out a repair.
    pub fn plan_repair(&self) -> Result<Repair, OpsError> {
        let (segments, catalog) = self.files.list()?;
        let mut audit = Audit::of(&self.files, &segments, &catalog)?;
        let (version, cut) = match recover(&self.files, &mut |_| {}) {
            Ok(recovered) => (recovered.version, None),
            Err(HistoryError::Log { cause, .. }) => {
                let cause = cause.to_string();
                audit.problems.extend((!audit.problems.contains(&cause)).then_some(cause));
                salvage(&segments, &catalog, audit.log_id)
                    .map(|(version, cut)| (version, Some(cut)))?
            }
            Err(error) => return Err(error.into()),
        };
        let keeps_txn = cut.as_ref().map_or(version.txn().0, |cut| cut.log.last_txn());
        let loss = cut.as_ref().and_then(|Cut { log, .. }| {
            let last_seen = log.last_txn_seen.max(last_saved(&catalog, log.log_id()));
            let last_txn = Some(last_seen).filter(|&seen| seen > keeps_txn);
            (last_txn.is_some() || !log.is_whole)
                .then_some(Loss { first_txn: keeps_txn + 1, last_txn })
        });
        let module = version.module().unwrap_or_default();
        let lost_module = self.files.module(module).err().map(|error| {
            let error = error.to_string();
            audit.problems.extend((!audit.problems.contains(&error)).then_some(error));
            module.to_owned()
        });
        let mut files = cut.as_ref().map_or(Vec::new(), |cut| cut.log.files(&segments));
        if let Some(cut) = &cut {
            files.extend(beyond(cut, &catalog));
            audit.bad_segments.retain(|&bad| !cut.log.replaces(bad));
            audit.bad_segments.extend(cut.log.gap);
        }
        // After the last segment that is there comes the one that is mended from its snapshot.
        let base = cut.as_ref().and_then(|cut| cut.base.as_ref());
        let after =
            |&bad: &u64| segments.first_txn(bad + 1).or(base.map(|base| base.name.txn.0 + 1));
        let forgets_before = audit.bad_segments.last().and_then(after);
        files.extend(unusable(&audit, &segments, &catalog));
        files.sort();
        files.dedup();
        let (problems, keeps_time) = (audit.problems, version.time().0);
        Ok(Repair {
            problems,
            keeps_txn,
            keeps_time,
            loss,
            forgets_before,
            files,
            lost_module,
            cut,
        })
    }

    /// Carries out a repair. `module` stands in for a lost one: the same file, or another build, which
    /// is then published.
    pub fn repair(&self, plan: &Repair, module: Option<&[u8]>) -> Result<Repaired, OpsError> {
        let replacement = match (&plan.lost_module, module) {
            (None, _) => None,
            (Some(_), Some(wasm)) => Some((wasm, load_module(wasm)?)),
            (Some(name), None) => {
                let why = format!(
                    "module `{name}` is lost; give its .wasm file, or a new build, with --module"
                );
                return Err(OpsError::Refused(why));
            }
        };
        let stamp = Clock::system().0;
        let aside =
            Aside { files: &self.files, dir: self.files.dir().join(format!("damaged/{stamp}")) };
        plan.files.iter().try_for_each(|file| aside.link(file))?;
        if let Some(cut) = &plan.cut {
            let (segments, catalog) = self.files.list()?;
            beyond(cut, &catalog).try_for_each(|file| aside.take(&file))?;
            cut.log.cut(&segments)?;
        }
        let Opened { mut version, mut log, mut keeper, .. } = self.open()?;
        if let Some((wasm, publish)) = replacement {
            self.files.store_module(&publish.name, wasm)?;
            if version.module() != Some(&publish.name) {
                let (time, mut executor) =
                    (Clock::after(version.time()).now(), Executor::unbound(version));
                let refused =
                    |why| OpsError::Refused(format!("the module does not fit the world: {why}"));
                let (committed, _) =
                    executor.publish(&publish, time, stamp as u64).map_err(refused)?;
                log.append(Frame {
                    first_txn: committed.first_txn.0,
                    txn_count: 1,
                    payload: &committed.frame,
                })?;
                version = executor.version().clone();
            }
        }
        // Two, so that the world does not rest on one file once the old ones are gone.
        for _ in 0..2 {
            keeper.start_generation();
            keeper.snapshot(&version, &log.checkpoint(keeper.last_sequence()?)?)?;
        }
        drop(log);
        let (segments, catalog) = self.files.list()?;
        let audit = Audit::of(&self.files, &segments, &catalog)?;
        unusable(&audit, &segments, &catalog).iter().try_for_each(|file| aside.take(file))?;
        Ok(Repaired { txn: version.txn().0, moved_to: aside.dir })
    }
}

fn load_module(wasm: &[u8]) -> Result<Publish, OpsError> {
    let module = WasmRuntime::new(WasmOptions::default()).and_then(|runtime| runtime.load(wasm));
    let module = module.map_err(|why| OpsError::Refused(why.to_string()))?;
    Ok(Publish { module, name: wasm_name(wasm), is_rollback: false, may_destroy_data: false })
}

/// The last transaction that the snapshots' names tell of, leaving out those of other logs.
fn last_saved(catalog: &Catalog<'_>, log_id: u32) -> u64 {
    let generations = catalog.snapshots.chunk_by(|_, next| !next.name.is_full);
    let checked = generations.flat_map(|files| files.iter().zip(catalog.verify(files)));
    let own = checked.filter(|(_, mark)| !mark.as_ref().is_ok_and(|mark| mark.log_id() != log_id));
    own.map(|(listed, _)| listed.name.txn.0).max().unwrap_or(0)
}

/// Replays as far as the log allows from the newest sound snapshot. If the log does not carry on from
/// that one, an older one may get further. A snapshot of another log than `log_id` is the last resort.
fn salvage(
    segments: &Segments<'_>,
    catalog: &Catalog<'_>,
    log_id: Option<u32>,
) -> Result<(crate::store::Version, Cut), OpsError> {
    let (mut below, mut best) = (catalog.snapshots.len(), None::<(_, Cut)>);
    let rank = |log: &Salvage| (Some(log.log_id()) == log_id, log.last_txn());
    loop {
        let Base { mut world, mark, ledger } =
            Base::first_of((segments, catalog), (0..below).rev(), &mut Vec::new());
        let base = ledger.and_then(|mut ledger| ledger.chain.pop());
        let planned = Salvage::plan(segments, mark, &mut |frames| {
            apply_frames(&mut world, frames).map(ControlFlow::Continue)
        });
        match planned {
            Err(newer @ OpenError::NewerFormat { .. }) if best.is_none() => {
                return Err(newer.into());
            }
            Ok(log) => {
                let (version, is_last) = (world.finish(), !log.needs_mending() && rank(&log).0);
                if version.module().is_some()
                    && best.as_ref().is_none_or(|(_, best)| rank(&log) > rank(&best.log))
                {
                    best = Some((version, Cut { log, base: base.clone() }));
                }
                if is_last {
                    break;
                }
            }
            Err(_) => {}
        }
        let Some(base) = base else { break };
        below = catalog.snapshots.partition_point(|listed| listed.name < base.name);
    }
    best.ok_or_else(|| {
        let why = "no snapshot and no start of the log can be read, so nothing can be kept. Nothing was changed; restore a backup";
        OpsError::Refused(why.into())
    })
}

/// The snapshots that a start would prefer to the one that the cut rests on.
fn beyond<'a>(cut: &Cut, catalog: &'a Catalog<'_>) -> impl Iterator<Item = PathBuf> + use<'a> {
    let base = cut.base.as_ref().map(|base| base.name);
    let later = catalog.snapshots.iter().rev().filter(move |listed| Some(listed.name) > base);
    later.map(|listed| listed.path.clone())
}

/// The damaged files, and the history from before the last damaged segment, which leads nowhere.
fn unusable(audit: &Audit, segments: &Segments<'_>, catalog: &Catalog<'_>) -> Vec<PathBuf> {
    let mut files = audit.useless.clone();
    if let Some(&bad) = audit.bad_segments.last() {
        let generations = catalog.snapshots.chunk_by(|_, next| !next.name.is_full);
        let cut_off =
            generations.filter(|generation| generation.iter().all(|s| s.name.sequence <= bad));
        files.extend(
            cut_off.flatten().map(|s| s.path.clone()).filter(|path| !audit.useless.contains(path)),
        );
        files.extend(
            segments.files.range(..=bad).flat_map(|(_, stored)| stored).map(|s| s.path.clone()),
        );
    }
    files
}

/// The folder that one repair puts files in, laid out as the world's own.
struct Aside<'a> {
    files: &'a WorldFiles,
    dir: PathBuf,
}

impl Aside<'_> {
    fn link(&self, file: &Path) -> Result<(), DiskError> {
        let target =
            self.dir.join(file.strip_prefix(self.files.dir()).expect("the file is the world's"));
        let (disk, folder) = (&self.files.disk, target.parent().expect("it is in the folder"));
        if target.exists() {
            return Ok(());
        }
        let copy = |_| fs::copy(file, &target).and_then(|_| fs::File::open(&target)?.sync_all());
        (disk.create_dir(folder).and_then(|()| fs::hard_link(file, &target).or_else(copy)))
            .and_then(|()| disk.sync_dir(folder))
            .doing("set aside", file)
    }

    fn take(&self, file: &Path) -> Result<(), DiskError> {
        self.link(file).and_then(|()| remove_durably(&*self.files.disk, file))
    }
}
