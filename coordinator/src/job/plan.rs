//! Deciding which model a run uses: the archive's, an unfinished job's, or a new one.
//!
//! A run inherits the model and the settings that the output folder holds. It is refused only if
//! it sets something to another value than is stored, so a change of defaults never affects it.

use ductus_archive::{Archive, ArchiveError, Output};
use ductus_model::{Model, Preset, Recipe};

use super::{
    checkpoint::Checkpoint,
    request::{Job, Learning, ModelSource, RecipeSource, Scope},
    settings::{Settings, TrainingSettings, difference},
};
use crate::error::JobError;

/// The model that a run starts from.
pub(super) enum Plan {
    /// The output folder holds this trained model already.
    Keep { model: Model, settings: Settings },
    /// This trained model was given, and is new to the output folder.
    Adopt { model: Model },
    /// A model is to be trained.
    Train(Box<Training>),
}

/// A training that is to be started or resumed.
pub(super) struct Training {
    /// It has the recipe and the network. Whatever else it has learnt is not used.
    pub model: Model,
    pub settings: TrainingSettings,
    pub checkpoint: Option<Checkpoint>,
}

/// A job that holds its output folder.
pub(crate) struct Claim {
    pub job: Job,
    pub output: Output,
    /// What the job would start from in an empty folder. An error matters only if it comes to
    /// that: a rerun may, for one, name a preset and inherit the network that the preset needs.
    pub(super) fresh: Result<Start, JobError>,
}

/// A model, trained or not, with the settings that decide it.
pub(super) struct Start {
    model: Model,
    settings: Settings,
}

impl Claim {
    /// Locks the output folder, after the checks that need no lock, so that a slip makes no folder.
    pub fn new(job: Job) -> Result<Self, JobError> {
        let may_inherit = job.learning().is_some() && !job.retrain && !job.out.names()?.is_empty();
        let fresh = match fresh_start(&job) {
            Err(error) if !may_inherit => return Err(error),
            fresh => fresh,
        };
        for input in job.first_inputs() {
            if !input.exists()? {
                return Err(ArchiveError::Missing(input.clone()).into());
            }
        }
        let output = Output::claim(&job.out, job.part().is_some())?;
        Ok(Self { job, output, fresh })
    }
}

/// Chooses among the finished `archive`, the `checkpoint` of an unfinished job and a `fresh` start.
pub(super) fn decide(
    job: &Job,
    archive: Option<&Archive>,
    checkpoint: Option<Checkpoint>,
    fresh: Result<Start, JobError>,
) -> Result<Plan, JobError> {
    let plan = match (archive, checkpoint) {
        // Nothing else lets an interrupted retraining go on, since it replaces a finished archive.
        (_, Some(checkpoint))
            if job.retrain && fresh.as_ref().is_ok_and(|fresh| fresh.led_to(&checkpoint)) =>
        {
            resume(checkpoint)
        }
        (Some(archive), _) if !job.retrain => {
            let model = archive.model()?;
            let settings = stored_settings(archive)?;
            require_agreement(job, &model, &settings, &fresh)?;
            return Ok(Plan::Keep { model, settings });
        }
        (None, Some(checkpoint)) if !job.retrain => {
            require_agreement(job, &checkpoint.model, &checkpoint.settings, &fresh)?;
            resume(checkpoint)
        }
        _ => fresh?.into_plan(),
    };
    let has_pages = archive.is_some_and(|archive| archive.manifest().pages > 0);
    match (job.scope, &plan) {
        (Scope::ModelOnly, _) if has_pages => Err(JobError::WouldEmpty(job.out.clone())),
        (Scope::Part(_), Plan::Train(_)) => Err(JobError::Untrained),
        _ => Ok(plan),
    }
}

fn resume(checkpoint: Checkpoint) -> Plan {
    let model = checkpoint.model.clone();
    match checkpoint.settings.clone() {
        Settings::Learnt(settings) => {
            Plan::Train(Box::new(Training { model, settings, checkpoint: Some(checkpoint) }))
        }
        settings @ Settings::Given { .. } => Plan::Keep { model, settings },
    }
}

fn stored_settings(archive: &Archive) -> Result<Settings, ArchiveError> {
    serde_json::from_value(archive.manifest().settings.clone())
        .map_err(|_| ArchiveError::Lost(archive.location().join("manifest.json")))
}

/// Refuses a job that sets anything else than what made the `stored` model.
fn require_agreement(
    job: &Job,
    stored: &Model,
    settings: &Settings,
    fresh: &Result<Start, JobError>,
) -> Result<(), JobError> {
    let differences = match (&job.model, fresh) {
        (ModelSource::Learn(learning), _) => settings.differences(stored, learning)?,
        (ModelSource::File(file), Ok(given)) if given.model.hash() != stored.hash() => {
            vec![difference("model", stored.hash(), file.as_str())]
        }
        // An archive's own model file stands for the settings that made it.
        (ModelSource::File(_), _) => Vec::new(),
    };
    if differences.is_empty() {
        return Ok(());
    }
    Err(JobError::OtherSettings { out: job.out.clone(), differences })
}

impl Start {
    /// Whether `checkpoint` is from a run that started in just this way.
    fn led_to(&self, checkpoint: &Checkpoint) -> bool {
        self.model.recipe() == checkpoint.model.recipe()
            && self.settings.has_same_inputs(&checkpoint.settings)
    }

    fn into_plan(self) -> Plan {
        let Self { model, settings } = self;
        match settings {
            Settings::Given { .. } => Plan::Adopt { model },
            Settings::Learnt(settings) => {
                Plan::Train(Box::new(Training { model, settings, checkpoint: None }))
            }
        }
    }
}

/// What `job` asks for, with today's defaults for all that it leaves unset.
fn fresh_start(job: &Job) -> Result<Start, JobError> {
    match &job.model {
        ModelSource::File(file) => {
            let model = Model::from_bytes(&file.map()?).map_err(JobError::in_file(file))?;
            if !model.is_trained() {
                return Err(JobError::Untrained);
            }
            Ok(Start { settings: Settings::given(&model), model })
        }
        ModelSource::Learn(learning) => {
            let model = untrained_model(learning)?;
            let settings = Settings::Learnt(TrainingSettings::new(&model, learning)?);
            Ok(Start { model, settings })
        }
    }
}

fn untrained_model(learning: &Learning) -> Result<Model, JobError> {
    let recipe = learning.overrides.apply(match &learning.recipe {
        Some(RecipeSource::Exact(recipe)) => (**recipe).clone(),
        Some(RecipeSource::Preset(preset)) => Recipe::preset(*preset),
        None => Recipe::preset(Preset::Default),
    })?;
    let model = match &learning.network {
        Some(file) => {
            Model::untrained(recipe, Some(&file.map()?)).map_err(JobError::in_file(file))?
        }
        None => Model::untrained(recipe, None)?,
    };
    if model.recipe().page_whitening.is_none() {
        if !learning.whiten_on.is_empty() {
            return Err(JobError::NeedlessWhiteningPages);
        }
        if learning.labels.is_some() {
            return Err(JobError::NeedlessLabels);
        }
    }
    Ok(model)
}
