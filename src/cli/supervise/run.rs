//! The flags of `worldkeep supervise`.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use jiff::civil::Time;
use ureq::http::Method;

use super::places::Places;
use crate::cli::{Cli, secret, settings};
use crate::fleet::agent;
use crate::supervisor::control::{Control, Phase, Thresholds};
use crate::supervisor::profile::{self, Means, Profile};
use crate::supervisor::{Settings, Supervisor, Times, socket};
use crate::systemd;
use crate::times::duration;

/// Keep any game server running, and restart it without harming its save
#[derive(clap::Args)]
pub struct Args {
    /// The server's program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// worldkeep, palworld, palworld-rcon, minecraft, signals, or a TOML file [default: worldkeep for `worldkeep serve`, else signals]
    #[arg(long, value_name = "NAME_OR_FILE")]
    profile: Option<String>,
    /// Where the game takes orders, if not where the profile says: HOST:PORT for RCON, or a URL
    #[arg(long, value_name = "ADDR")]
    address: Option<String>,
    /// A file with the game's admin password [default: WORLDKEEP_RCON_PASSWORD]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// PEM certificates to trust for an https --address
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A URL to which alerts are posted as JSON
    #[arg(long, env = "WORLDKEEP_WEBHOOK", hide_env_values = true, value_name = "URL")]
    webhook: Option<String>,
    /// What alerts call this server [default: the host's name]
    #[arg(long)]
    name: Option<String>,
    /// When the server is not to be started, wait for an order instead of exiting with 75
    #[arg(long)]
    stay: bool,
    #[command(flatten)]
    restarts: Restarts,
    #[command(flatten)]
    saves: Saves,
    #[command(flatten)]
    limits: TimeLimits,
    #[command(flatten)]
    fleet: agent::Flags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Restarts")]
struct Restarts {
    /// Restart when all its processes use more: a size, or a share of the host or cgroup such as 80%
    #[arg(long, default_value = "off", value_name = "SIZE")]
    memory_limit: String,
    /// Restart when it has been up for this long
    #[arg(long, default_value = "off", value_name = "TIME")]
    restart_every: String,
    /// Restart daily at these local times, such as 04:00,16:00
    #[arg(long, value_name = "HH:MM", value_delimiter = ',', value_parser = time_of_day)]
    restart_at: Vec<Time>,
    /// The warning that players get [default: 60s, or none if the profile cannot broadcast]
    #[arg(long, value_name = "TIME")]
    countdown: Option<String>,
    /// Start the server again even when it exits with status 0
    #[arg(long)]
    restart_on_exit: bool,
    /// A URL that answers 2xx, or a shell command that succeeds, while the server is healthy
    #[arg(long, value_name = "URL_OR_COMMAND")]
    health: Option<String>,
    /// Halt after this many crashes with no run of ten minutes between them
    #[arg(long, default_value = "5", value_name = "N")]
    crash_limit: NonZeroU32,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Saves")]
struct Saves {
    #[command(flatten)]
    places: Places,
    /// How many good backups are kept
    #[arg(long, default_value = "12", value_name = "N")]
    backup_keep: NonZeroUsize,
    /// Also back up this often while the server runs
    #[arg(long, value_name = "TIME", value_parser = crate::times::period)]
    backup_every: Option<Duration>,
    /// A shell command that succeeds if the save in $SAVE_DIR is sound
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// The signal that makes the server save, such as USR1
    #[arg(long, value_name = "SIGNAL")]
    save_signal: Option<String>,
    /// How long the files must be closed and unchanged [default: the profile's]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    quiet: Option<Duration>,
    /// The loss of size at which a save is rejected; 100 for none [default: 50]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    shrink_percent: Option<u8>,
    /// Files that the server always holds open, such as '*.db'
    #[arg(long, value_name = "PATTERN")]
    stays_open: Vec<String>,
    /// Files that are backed up, but neither waited for nor measured, such as 'logs'
    #[arg(long, value_name = "PATTERN")]
    unwatched: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Time limits")]
struct TimeLimits {
    /// For a save to finish; past it a planned restart is called off
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = duration)]
    save_timeout: Duration,
    /// For the server to exit when asked; then it gets TERM
    #[arg(long, default_value = "2m", value_name = "TIME", value_parser = duration)]
    exit_timeout: Duration,
    /// For it to end after TERM; then it gets KILL
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = duration)]
    term_timeout: Duration,
    /// For it to become healthy after a start
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = duration)]
    start_timeout: Duration,
    /// Between health checks
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = duration)]
    health_every: Duration,
    /// For which they must fail before it is restarted
    #[arg(long, default_value = "2m", value_name = "TIME", value_parser = duration)]
    unhealthy_after: Duration,
    /// Before the first start after a crash; it doubles with each, up to a minute
    #[arg(long, default_value = "1s", value_name = "TIME", value_parser = duration)]
    backoff: Duration,
    /// Before a restart that was called off is tried again
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = duration)]
    retry_after: Duration,
}

fn time_of_day(text: &str) -> Result<Time, String> {
    let read = |format| Time::strptime(format, text.trim()).ok();
    read("%H:%M")
        .or_else(|| read("%H:%M:%S"))
        .ok_or_else(|| "give a time of day such as 04:00".into())
}

pub fn run(args: Args) -> Result<()> {
    let fleet = args.fleet.clone();
    let settings = args.into_settings()?;
    let state_dir = settings.state_dir.clone();
    let supervisor = Supervisor::new(settings)?;
    agent::start(&fleet, supervisor.control(), &state_dir)?;
    report_to_systemd(supervisor.control())?;
    let ended = supervisor.run();
    socket::finish();
    ended.inspect_err(|why| systemd::status(&format!("{why:#}")))
}

impl Args {
    fn into_settings(self) -> Result<Settings> {
        let Self { command, restarts, mut saves, limits, .. } = self;
        let data = worldkeep_data(&command);
        let default = if data.is_some() { "worldkeep" } else { profile::FOUNDATION };
        let mut profile = Profile::load(self.profile.as_deref().unwrap_or(default))?;
        let worldkeep =
            if data.is_some() { command[0].clone().into() } else { std::env::current_exe()? };
        saves.places.save_dir = saves.places.save_dir.or(data);
        let (save_dir, backup_dir) = (saves.places.save_dir()?, saves.places.backup_dir()?);
        let needs_folder =
            backup_dir.is_some() || saves.check.is_some() || saves.backup_every.is_some();
        ensure!(
            save_dir.is_some()
                || !(needs_folder || profile.save.is_worldkeep || profile.actions.save.is_some()),
            "give --save-dir: without it there is no telling when a save has finished, and nothing to back up"
        );
        if save_dir.is_none() {
            tracing::warn!(
                "without --save-dir, the save is neither waited for, checked nor backed up"
            );
        }
        let state_dir =
            saves.places.state_dir()?.map_or_else(|| default_state_dir(&command), Ok)?;
        let shell = |line: String| vec!["sh".into(), "-c".into(), line];
        let health = restarts.health.map(|it| {
            match it.starts_with("http://") || it.starts_with("https://") {
                true => Means::Http { method: Method::GET, path: it, json: None },
                false => Means::Run(shell(it)),
            }
        });
        let save_signal = saves.save_signal.as_deref().map(profile::signal).transpose()?;
        let (actions, rules) = (&mut profile.actions, &mut profile.save);
        actions.health = health.map(Into::into).or(actions.health.take());
        actions.save =
            save_signal.map(|signal| Means::Signal(signal).into()).or(actions.save.take());
        rules.check = saves.check.map(shell).or(rules.check.take());
        rules.quiet = saves.quiet.unwrap_or(rules.quiet);
        rules.shrink_percent = saves.shrink_percent.unwrap_or(rules.shrink_percent);
        rules.stays_open.0.extend(saves.stays_open);
        rules.unwatched.0.extend(saves.unwatched);
        let countdown = if actions.broadcast.is_some() { "60s" } else { "0s" };
        profile.address = self.address.or(profile.address);
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(Settings {
            command,
            profile,
            password: secret::read(self.password_file.as_deref(), secret::PASSWORD_VARIABLE)?,
            ca: self.ca,
            worldkeep,
            saves: save_dir.zip(backup_dir),
            state_dir,
            backup_keep: saves.backup_keep.get(),
            backup_every: saves.backup_every,
            thresholds: Thresholds {
                memory_limit: Some(restarts.memory_limit),
                restart_every: Some(restarts.restart_every),
                countdown: Some(restarts.countdown.unwrap_or(countdown.into())),
            },
            restart_at: restarts.restart_at,
            restart_on_exit: restarts.restart_on_exit,
            times: Times {
                save: limits.save_timeout,
                exit: limits.exit_timeout,
                term: limits.term_timeout,
                start: limits.start_timeout,
                health_every: limits.health_every,
                unhealthy_after: limits.unhealthy_after,
                backoff: limits.backoff,
                retry: limits.retry_after,
            },
            crash_limit: restarts.crash_limit.get(),
            name: self.name.unwrap_or_else(host),
            webhook: self.webhook,
            waits_when_halted: self.stay || self.fleet.fleet.is_some(),
        })
    }
}

/// The data directory, if the command is `worldkeep serve`. It is read as the server will read it.
fn worldkeep_data(command: &[OsString]) -> Option<PathBuf> {
    Path::new(&command[0]).file_name()?.to_str().filter(|name| name.starts_with("worldkeep"))?;
    let cli = settings::apply(Cli::command(), command.iter().cloned()).ok()?;
    // A newer server may have flags that this program has not.
    let matches = cli.ignore_errors(true).try_get_matches_from(command).ok()?;
    matches.subcommand_matches("serve")?.get_one::<PathBuf>("data").cloned()
}

/// With no folder to know it by, a server is known by its command and where that is run.
fn default_state_dir(command: &[OsString]) -> Result<PathBuf> {
    let here = std::env::current_dir().context("the current folder is gone")?;
    let id = xxhash_rust::xxh3::xxh3_64(format!("{here:?} {command:?}").as_bytes());
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
    let home = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    Ok(home
        .map_or(here.join(".worldkeep"), |home| home.join("worldkeep"))
        .join(format!("supervise-{id:016x}")))
}

/// A start or a stop may take many minutes, and the supervisor has its own limits for each.
fn report_to_systemd(control: Control) -> Result<()> {
    let report = move || {
        let mut last = None;
        loop {
            let phase = control.status().phase;
            if last.replace(phase) != Some(phase) {
                systemd::status(phase.words());
                if matches!(phase, Phase::Running | Phase::Halted) {
                    systemd::ready();
                }
            }
            systemd::extend_timeout(Duration::from_secs(30));
            std::thread::sleep(Duration::from_millis(250));
        }
    };
    std::thread::Builder::new().name("systemd".into()).spawn(report)?;
    Ok(())
}
