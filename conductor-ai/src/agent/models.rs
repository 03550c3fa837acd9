//! The models that an agent names.

use crate::Model;
use crate::guardrail::Check;
use crate::model::ModelSpec;
use crate::spec::AgentSpec;
use crate::team::Route;
use crate::url::check_url;

impl AgentSpec {
    /// Whether our worker calls its own model.
    pub fn has_hosted_model(&self) -> bool {
        self.model.as_ref().is_some_and(Model::is_hosted)
    }

    /// Its own model, and then that model's fallbacks.
    pub fn own_models(&self) -> impl Iterator<Item = &ModelSpec> {
        self.model.iter().flat_map(|model| &model.chain)
    }

    /// Those, its router's and its judges'.
    pub fn models(&self) -> impl Iterator<Item = &ModelSpec> {
        let router = self.team.iter().filter_map(|team| match team.route()? {
            Route::Model { model, .. } => Some(model),
            Route::Function(_) => None,
        });
        let guardrails = self.input_guardrails.iter().chain(&self.output_guardrails);
        let judges = guardrails.filter_map(|guardrail| match &guardrail.check {
            Check::Model { model, .. } => Some(model),
            _ => None,
        });
        self.own_models().chain(router.chain(judges).flat_map(|model| &model.chain))
    }

    /// Whether every model that is sent the prompt's files is hosted.
    pub fn takes_attachments(&self) -> bool {
        match self.members().next() {
            Some(_) => self.members().all(|member| member.0.takes_attachments()),
            None => self.has_hosted_model(),
        }
    }

    pub(super) fn provider_problem(&self) -> Option<String> {
        let is_swarm = self.team.as_ref().is_some_and(|team| team.strategy.is_swarm());
        let offers_tools = !self.tools.is_empty() || is_swarm;
        let members = self.team.iter().filter(|_| is_swarm).flat_map(|team| &team.members);
        let mut speakers =
            members.map(|member| &*member.0).filter(|member| member.team.is_none()).chain([self]);
        let is_cohere = |model: &ModelSpec| !model.is_hosted && model.parts().0 == "cohere";
        let on_cohere = speakers.find(|agent| agent.own_models().any(is_cohere));
        on_cohere.filter(|_| offers_tools).map(|agent| {
            format!(
                "the server sends cohere no tools, and `{}` needs some; choose another provider",
                agent.name
            )
        })
    }

    pub(super) fn base_url_problem(&self) -> Option<String> {
        let url = self.base_url.as_ref()?;
        let problem = match self.own_models().next() {
            None => "there is no model to reach there; drop it, or use `Model::base_url`",
            Some(model) if !model.is_hosted => {
                "with `Model::server` it would redirect other agents' prompts too; set the URL on the server"
            }
            Some(model) if model.base_url.is_some() || model.provider.is_some() => {
                "the model has a URL or a provider of its own; drop one of the two"
            }
            Some(_) => return check_url(url).err().map(|problem| format!("`base_url`: {problem}")),
        };
        Some(format!("`base_url`: {problem}"))
    }

    pub(super) fn hand_out_base_url(&mut self) {
        let Some(url) = self.base_url.take() else { return };
        let provider = self.own_models().next().map(|model| model.parts().0.to_owned());
        for model in self.models_mut() {
            if model.is_hosted && model.provider.is_none() && Some(model.parts().0) == provider.as_deref() {
                model.base_url.get_or_insert_with(|| url.clone());
            }
        }
    }

    /// The same as [`models`](Self::models).
    pub(super) fn models_mut(&mut self) -> impl Iterator<Item = &mut ModelSpec> {
        let router = self.team.as_mut().and_then(|team| team.strategy.router_model());
        let guardrails = self.input_guardrails.iter_mut().chain(&mut self.output_guardrails);
        let judges = guardrails.filter_map(|guardrail| match &mut guardrail.check {
            Check::Model { model, .. } => Some(model),
            _ => None,
        });
        self.model.iter_mut().chain(router).chain(judges).flat_map(|model| &mut model.chain)
    }
}
