"""What Ferrule and diffusers are both given. This is also imported in the PyTorch environment."""

import numpy as np

STABLE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
VELOCITY = STABLE | {"prediction_type": "v_prediction"}
ZERO_SNR = VELOCITY | {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
LEADING = STABLE | {"timestep_spacing": "leading", "steps_offset": 1}
TRAILING = STABLE | {"timestep_spacing": "trailing"}
KARRAS = STABLE | {"use_karras_sigmas": True}
THRESHOLDS = {"thresholding": True, "sample_max_value": 1.5, "dynamic_thresholding_ratio": 0.8}
STOCHASTIC = STABLE | {"algorithm_type": "sde-dpmsolver++"}

# For each class: its configs, by name, with a number of steps.
SCHEDULERS = {
    "DDIMScheduler": {
        "defaults": ({}, 7),
        "stable": (LEADING | {"clip_sample": False, "set_alpha_to_one": False}, 50),
        "velocity": (VELOCITY | {"timestep_spacing": "linspace", "clip_sample_range": 2}, 6),
        "zero-snr": (ZERO_SNR, 9),
        "thresholds": (THRESHOLDS | {"prediction_type": "sample"}, 5),
        "trained-betas": ({"trained_betas": [0.1, 0.2, 0.3, 0.4], "num_train_timesteps": 4}, 2),
    },
    "DDPMScheduler": {
        "defaults": ({}, 1000),
        "large-variance": ({"variance_type": "fixed_large"}, 7),
        "stable": (LEADING | {"clip_sample": False, "variance_type": "fixed_small_log"}, 9),
        "cosine": ({"beta_schedule": "squaredcos_cap_v2", "prediction_type": "sample"}, 6),
        "sigmoid": ({"beta_schedule": "sigmoid", "timestep_spacing": "linspace"} | THRESHOLDS, 6),
        "zero-snr": (ZERO_SNR, 6),
    },
    "PNDMScheduler": {
        "defaults": ({}, 9),
        "stable": (LEADING | {"skip_prk_steps": True}, 50),
        "one-step": (LEADING | {"skip_prk_steps": True}, 1),
        "two-steps": (TRAILING | {"skip_prk_steps": True}, 2),
        "velocity": (VELOCITY | {"skip_prk_steps": True, "timestep_spacing": "linspace"}, 7),
        "left-over-keys": (ZERO_SNR | THRESHOLDS | {"clip_sample": True}, 6),
        "runge-kutta": (TRAILING | {"set_alpha_to_one": True}, 7),
    },
    "EulerDiscreteScheduler": {
        "defaults": ({}, 8),
        "xl": (LEADING, 50),
        "turbo": (TRAILING, 1),
        "karras": (KARRAS, 7),
        "left-over-keys": (STABLE | THRESHOLDS | {"use_lu_lambdas": True}, 6),
        "bounded": (KARRAS | {"sigma_min": 0.1, "sigma_max": 10.0}, 7),
        "exponential": (LEADING | {"use_exponential_sigmas": True}, 7),
        "velocity": (VELOCITY | {"final_sigmas_type": "sigma_min"}, 6),
        "zero-snr": (ZERO_SNR, 6),
    },
    "EulerAncestralDiscreteScheduler": {
        "defaults": ({}, 8),
        "stable": (LEADING, 50),
        "turbo": (TRAILING, 4),
        "velocity": (VELOCITY, 6),
        "left-over-keys": (KARRAS | {"final_sigmas_type": "sigma_min"}, 6),
    },
    "DPMSolverMultistepScheduler": {
        "defaults": ({}, 8),
        "stable": (LEADING, 25),
        "one-step": (STABLE, 1),
        "karras": (KARRAS, 20),
        "karras-to-least": (KARRAS | {"final_sigmas_type": "sigma_min"}, 20),
        "to-least": (TRAILING | {"final_sigmas_type": "sigma_min"}, 16),
        "few-to-least": (STABLE | {"final_sigmas_type": "sigma_min"}, 6),
        "exponential": (STABLE | {"use_exponential_sigmas": True}, 7),
        "left-over-keys": (STABLE | {"clip_sample": True}, 6),
        "lu": (STABLE | {"use_lu_lambdas": True}, 7),
        "heun": (VELOCITY | {"solver_type": "heun"}, 7),
        "first-order": (THRESHOLDS | {"solver_order": 1}, 7),
        "clipped": ({"beta_schedule": "squaredcos_cap_v2", "lambda_min_clipped": -5.1}, 7),
        "zero-snr": (ZERO_SNR, 7),
        "stochastic": (STOCHASTIC, 9),
        "stochastic-heun": (STOCHASTIC | KARRAS | {"solver_type": "heun"}, 9),
    },
}
SAMPLE_SHAPE = (1, 1, 2, 3)


def predict(sample, timestep):
    """Stands for a UNet: like a real one, it finds more noise in a sample at a later timestep."""
    time = float(timestep) / 1000
    return (np.sqrt(time) * sample + 0.2 * np.sin(2 * sample + 9 * time)).astype(np.float32)


def drawer(seed, shape):
    random = np.random.RandomState(seed)
    return lambda: random.standard_normal(shape).astype(np.float32)


TEXTS = [
    "",
    "A photo of the  CAT's moon!",
    "cats, 3D café 2024... wow!! 😀\n<|endoftext|>",
    "一只猫在月亮上\N{FULLWIDTH COMMA}油画。龘 猫 [MASK]",
]

ENGLISH = {"prompt": "a photo of the cat on the moon!"}
# The small pipelines, and what each is asked for. Anything else is left to the defaults.
PICTURES = {
    "sd1": ENGLISH | {"steps": 5, "negative": "blurry", "seed": 1},
    "sd2": ENGLISH | {"steps": 3, "guidance": 4.0, "seed": 2},
    "turbo": ENGLISH | {"seed": 3},
    "sdxl": ENGLISH | {"steps": 3, "size": (64, 48), "seed": 4},
    "taiyi": {"prompt": "一只猫在月亮上", "negative": "模糊", "steps": 4, "seed": 5},
    "unconditional": {"steps": 4, "seed": 6},
}
TRAINED_REPOSITORY = "google/ddpm-cifar10-32"
TRAINED_PICTURES = [
    {"scheduler": "ddim", "steps": 20, "seed": 0},
    {"scheduler": "ddpm", "steps": 20, "seed": 1},
]
