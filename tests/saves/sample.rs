//! A short, fixed history of the game that leaves every kind of file and frame behind.

use worldkeep::history::Retention;

use crate::game::{Call, call};
use crate::session::{Record, Session, WORLD, files_on, open};
use crate::sim_disk::{Files, SimDisk};

#[derive(Clone)]
pub struct Sample {
    pub files: Files,
    pub record: Record,
}

fn commit(session: &mut Session<'_>, calls: &[Call]) {
    session.run(calls).and_then(|()| session.log.commit()).unwrap();
}

pub fn enlist(name: &str, level: i16) -> Call {
    call("enlist", (name.to_owned(), level))
}

impl Sample {
    /// One generation, and the log from its beginning. Each `salt` gives another log.
    pub fn young(salt: u64) -> Self {
        let disk = SimDisk::new(salt, None);
        let record = Record::create(&files_on(&disk), false);
        Self { files: disk.files(WORLD), record }.then(|session| {
            commit(session, &[enlist("Ada", 3), enlist("Bo", -2), enlist("Cy", 5)]); // 2 to 4
            commit(session, &[call("pave", (0u32, 520u32))]); // 5
            commit(session, &[call("promise", 1u32)]); // 6
            assert!(session.snapshot().unwrap().full);
            commit(session, &[call("dismiss", 3u32)]); // 7
            session.switch(false).unwrap(); // 8
            commit(session, &[call("pay", (1u32, 500u16))]); // 9
            session.rewind(8).unwrap(); // 10
            commit(session, &[call("warm", 1u32)]); // 11
            assert!(!session.snapshot().unwrap().full);
            commit(session, &[call("pay", (2u32, 70u16)), call("warm", 500u32)]); // 12, 13
            session.log.checkpoint(0).unwrap();
            commit(session, &[enlist("Di", 0)]); // 14
            (0..3).for_each(|_| assert!(session.pack_one().unwrap()));
        })
    }

    /// The same world later, with two generations and no beginning.
    pub fn old(salt: u64) -> Self {
        Self::young(salt).then(|session| {
            for name in ["Ed", "Flo"] {
                session.keeper.start_generation();
                session.snapshot().unwrap();
                commit(session, &[enlist(name, 1)]);
            }
            let nothing = Retention { age: None, bytes: Some(0) };
            assert!(session.keeper.expire(nothing, session.record.now).unwrap() > 0);
            session.log.checkpoint(0).unwrap();
            commit(session, &[enlist("Gus", 2)]);
            while session.pack_one().unwrap() {}
        })
    }

    /// Opens the world, works on it and seals its log.
    pub fn then(mut self, work: impl FnOnce(&mut Session<'_>)) -> Self {
        let disk = SimDisk::holding(WORLD, &self.files);
        let mut session = Session::new(open(&files_on(&disk)).unwrap(), &mut self.record);
        work(&mut session);
        session.log.seal().unwrap();
        Self { files: disk.files(WORLD), ..self }
    }

    /// Commits and saves once more.
    pub fn saved_again(self, name: &str) -> Self {
        self.then(|session| {
            commit(session, &[enlist(name, 4)]);
            session.keeper.start_generation();
            session.snapshot().unwrap();
        })
    }

    pub fn newest(&self, ending: &str) -> String {
        self.files.keys().rfind(|name| name.ends_with(ending)).unwrap().clone()
    }

    /// Takes one folder from another sample.
    pub fn with_folder_of(mut self, folder: &str, other: &Files) -> Self {
        self.files.retain(|name, _| !name.starts_with(folder));
        self.files.extend(other.clone().into_iter().filter(|(name, _)| name.starts_with(folder)));
        self
    }
}
