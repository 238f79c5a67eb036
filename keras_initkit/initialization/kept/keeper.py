"""Shields the weights that must stay from one call of `initialize`, and accounts for them."""

from typing import Any

from keras_initkit import _keras_private
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.kept import dormant, harm, origins, verdicts
from keras_initkit.initialization.kept.origins import Origin
from keras_initkit.initialization.parts import Part
from keras_initkit.initialization.selection import Selection
from keras_initkit.initialization.survey import Call
from keras_initkit.signal.walk import is_kernel


class Keeper:
    def __init__(self, model: Any, selection: Selection, parts: list[Part], draft: Draft) -> None:
        self._model, self._selection, self._parts, self._draft = model, selection, parts, draft
        ruled = {id(layer) for part in parts if not part.frozen for layer in part.layers}
        self._sites = [
            site
            for site in selection.sites
            if id(site.operation) in ruled and selection.includes(site.operation)
        ]
        self._kept = verdicts.decide(model, self._sites, picked=selection.is_explicit, named=selection.named)
        draft.kept |= self._kept.keys()
        draft.kept |= {id(variable) for variable in model.weights if selection.reason_against(variable)}
        for verdict in self._kept.values():
            if verdict.restored is not None:
                draft.overwrite(verdict.variable, verdict.restored)

    @property
    def keeps_anything(self) -> bool:
        return bool(self._kept)

    def release_harmful(self, calls: list[Call]) -> bool:
        """Let the constants that make the model sick be replaced. Returns whether there were any."""
        return bool(self._kept) and self._release(harm.harmful(self._model, self._parts, calls, self._kept))

    def release_dormant(self, calls: list[Call], x: Any) -> bool:
        """The same for those that turn out, once all else is set, to get no gradient."""
        blocking = [verdict for verdict in self._kept.values() if harm.may_block(verdict)]
        sound = [verdict for verdict in blocking if harm.is_in_a_safe_place(verdict, calls)]
        paths = {id(variable): path for site in self._sites for path, variable in site.weights.items()}
        suspects = {paths[id(v.variable)]: v for v in blocking if v not in sound and id(v.variable) in paths}
        found = dormant.never_moving(self._model, x, self._draft, suspects, sound)
        return self._release({id(verdict.variable) for verdict in found})

    def _release(self, harmful: set[int]) -> bool:
        for key in harmful:
            del self._kept[key]
            self._draft.kept.remove(key)
        return bool(harmful)

    def require_something_to_set(self) -> None:
        own = (variable for site in self._sites for variable in _keras_private.own_weights(site.operation))
        kernels = [variable for variable in own if is_kernel(variable) and variable.trainable]
        if kernels and all(id(kernel) in self._kept for kernel in kernels):
            is_loaded = any(self._kept[id(kernel)].reason == verdicts.LOADED for kernel in kernels)
            cause = "were trained, loaded or assigned" if is_loaded else "are constants that someone chose"
            raise ValueError(
                f"There is nothing to set in {self._model.name!r}: its kernels {cause}, and `initialize` "
                'replaces only random draws. To replace them anyway, pick their layers: layers="*" picks all.'
            )

    def remember(self) -> None:
        """Note what was set and what was kept as loaded, so that a later call knows both again."""
        for site in self._sites:
            for variable in _keras_private.own_weights(site.operation):
                verdict = self._kept.get(id(variable))
                if verdict and verdict.reason == verdicts.LOADED:
                    origins.remember(site.operation, variable, verdict.values, Origin.ASSIGNED)
                elif not verdict and id(variable) in self._draft.values:
                    origins.remember(site.operation, variable, self._draft.get(variable), Origin.DRAWN)

    def left_alone(self) -> dict[str, str]:
        """Why each weight that was not set was not, by its path."""
        return {
            f"{site.path or self._model.name}/{variable.name}": self._reason(site.operation, variable)
            for site in self._selection.sites
            for variable in _keras_private.own_weights(site.operation)
            if id(variable) not in self._draft.values
        }

    def _reason(self, layer: Any, variable: Any) -> str:
        if reason := self._selection.reason_against(variable):
            return reason
        if id(variable) in self._kept:
            return self._kept[id(variable)].reason
        if layer.quantization_mode or getattr(layer, "lora_enabled", False):
            return "quantized, or adapted by LoRA"
        return "no rule for it, and measuring gives no scale" if variable.trainable else "frozen"
