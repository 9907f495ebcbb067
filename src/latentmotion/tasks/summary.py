"""What a fitted model holds, as plain values."""

from typing import Any

from latentmotion.motion.summary import summarize_layout


def summarize_model(model: Any) -> dict[str, Any]:
    """Its class and settings and, where it has them, its encoder, input, actions and horizon."""
    settings = {name: repr(value) for name, value in model.get_params(deep=False).items()}
    facts: dict[str, Any] = {"class": type(model).__name__, "settings": settings}
    encoder = getattr(model, "encoder_", model)
    if hasattr(encoder, "preprocessor_"):
        preprocessor = encoder.preprocessor_
        facts |= {"encoder": type(encoder).__name__, "latent_size": encoder.n_components_}
        facts |= {"rate_hz": preprocessor.input_rate, "model_rate_hz": preprocessor.rate}
        facts |= summarize_layout(preprocessor.layout) | {"features": preprocessor.n_features}
    if hasattr(model, "classes_"):
        facts["labels"] = model.classes_.tolist()
    if horizon := getattr(getattr(model, "forecaster_", model), "horizon_", None):
        facts["horizon"] = {"frames": horizon.frames, "seconds": horizon.seconds}
    return facts
