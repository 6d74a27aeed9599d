"""The arms of an experiment: the control, the treatments as written, and those made from them."""

from agent_eval.core.errors import InputError, choices
from agent_eval.spec.design import CONTROL, WITHOUT
from agent_eval.spec.document import Document
from agent_eval.spec.experiment import ExperimentFile
from agent_eval.spec.parts import Treatment
from agent_eval.spec.prose import placebo, without_each_section
from agent_eval.spec.store import Store


def read_arms(document: Document, written: ExperimentFile, model: type[Treatment]) -> dict[str, Treatment]:
    store = document.resources.store
    treatments = {name: _treatment(document, model, name, data) for name, data in (written.treatments or {}).items()}
    arms = {CONTROL: model()} | treatments
    for name, arm in (_placebos(written, treatments, store) | _ablations(written, treatments, store)).items():
        if arms.setdefault(name, arm) is not arm:
            raise arms[name].error(f"'{name}' is also the name of a generated arm", "Rename this treatment.")
    return arms


def _treatment(document: Document, model: type[Treatment], name: str, data: object) -> Treatment:
    if name.strip().casefold() == CONTROL:
        remedy = "The control is added to every experiment. Remove this entry, or give it another name."
        raise document.error(f"a treatment cannot be named '{name}'", remedy, "treatments", name)
    treatment = document.parse(model, {} if data is None else data, "treatments", name)
    changes = treatment.changes()
    if not changes:
        keys = ", ".join(sorted(model.model_fields.keys() - Treatment.model_fields.keys()))
        raise treatment.error("this treatment changes nothing", f"Give it one of: {keys}. The control is automatic.")
    try:
        texts = treatment.texts(document.resources.store)
    except InputError as error:
        raise treatment.error(error.cause, error.remedy) from None
    for label, text in texts.items():
        if not text.strip():
            raise treatment.error(f"{label} is empty, so it changes nothing", "Write it, or leave it out.")
    return treatment


def _placebos(written: ExperimentFile, treatments: dict[str, Treatment], store: Store) -> dict[str, Treatment]:
    made = {}
    for name, treatment in treatments.items():
        texts = treatment.texts(store) if written.placebo or treatment.placebo else {}
        if texts:
            made[name] = treatment.with_texts(store, {label: placebo(text) for label, text in texts.items()})
        elif treatment.placebo:
            raise treatment.error("there is no text for a placebo to stand in for", "Remove the key.", "placebo")
    if written.placebo and not made:
        raise written.error("no treatment has text for a placebo to stand in for", "Remove the key.", "placebo")
    return {"placebo" if len(made) == 1 else f"{name}-placebo": arm for name, arm in made.items()}


def _ablations(written: ExperimentFile, treatments: dict[str, Treatment], store: Store) -> dict[str, Treatment]:
    if written.ablate is None:
        return {}
    if (full := treatments.get(written.ablate)) is None:
        remedy = choices(written.ablate, treatments, "treatments")
        raise written.error(f"there is no treatment '{written.ablate}'", remedy, "ablate")
    if written.baseline != written.ablate and "baseline" in written.model_fields_set:
        raise written.error("an ablation's baseline is the full text", "Remove this key.", "baseline")
    if taken := next((name for name in treatments if name.startswith(WITHOUT)), None):
        raise treatments[taken].error(f"'{taken}' would be taken for a section left out", "Rename this treatment.")
    texts = full.texts(store)
    try:
        versions = {label: without_each_section(text) for label, text in texts.items()}
    except InputError as error:
        raise written.error(error.cause, error.remedy, "ablate") from None
    made = {
        f"{WITHOUT}{heading}" + (f" in {label}" if len(texts) > 1 else ""): full.with_texts(store, {label: rest})
        for label, sections in versions.items()
        for heading, rest in sections.items()
    }
    if not made:
        remedy = "Divide its instructions or skill with two or more Markdown headings of one level."
        raise written.error(f"'{written.ablate}' has no sections to leave out", remedy, "ablate")
    return made
