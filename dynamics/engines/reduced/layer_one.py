"""Layer 1: v_n = Σ_j A[n,j] e_{x_{n-j}}, a causal convolution, and its gradient in p, a correlation."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from dynamics._support.arrays import Floats
from dynamics.engines.reduced.keys import softmax

_WIDEST_SHIFTED = 8
_LOGIT_GAP = 8.0


def close_gradient(grad_p: Floats, top: int) -> None:
    """Set the entry of the heaviest lag, `top`, to minus the sum of the others, in place along the last axis.

    A shift of p changes nothing, so the entries sum to 0. Computed directly, this one cancels as A[n,top] nears 1.
    """
    grad_p[..., top] = 0.0
    grad_p[..., top] = -grad_p.sum(axis=-1)


class _Band:
    """Positions start..stop-1, whose largest visible logits are close enough to share one scale."""

    def __init__(self, p: Floats, start: int, stop: int) -> None:
        self.start, self.stop = start, stop
        self.weights = np.exp(p[:stop] - p[:stop].max())
        lags = len(self.weights)
        self.scale = 1 / self.weights.cumsum()[np.minimum(np.arange(start, stop), lags - 1)]
        self.size = fft.next_fast_len(stop + lags - 1, real=True)
        self.spectrum = fft.rfft(self.weights, self.size) if lags > _WIDEST_SHIFTED else None

    def convolve(self, signal: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Weighted sums over lags of `signal`, (groups, members, channels, n), and their pullback, by group."""
        stop, lags = self.stop, len(self.weights)
        signal = signal[..., :stop]
        if self.spectrum is None:
            sums = self.weights[0] * signal
            for lag in range(1, lags):
                sums[..., lag:] += self.weights[lag] * signal[..., :-lag]

            def correlate(cotangent: Floats) -> Floats:
                pairs = ((cotangent[..., lag:], signal[..., : stop - lag]) for lag in range(lags))
                return np.stack([np.einsum("gmcn,gmcn->g", *pair) for pair in pairs], axis=1)

            return sums, correlate

        spectra = fft.rfft(signal, self.size)

        def correlate_spectra(cotangent: Floats) -> Floats:
            product = fft.rfft(cotangent, self.size)
            product *= np.conjugate(spectra, out=spectra)
            return fft.irfft(product.sum(axis=(1, 2)), self.size)[:, :lags]

        return fft.irfft(spectra * self.spectrum, self.size, overwrite_x=True)[..., :stop], correlate_spectra


class LayerOne:
    """Layer 1 with scalars `p` on positions 0..length, for every value of the last token at once.

    An FFT's error is relative to the largest weight, which early positions may not see yet. So positions are split
    into bands wherever the largest visible logit has risen by more than `_LOGIT_GAP`, and each band has its own scale.
    """

    def __init__(self, p: Floats, length: int) -> None:
        self.p, self.weights, self.top = p, softmax(p), int(p.argmax())
        highest = np.maximum.accumulate(p)
        self.bands: list[_Band] = []
        stop = length + 1
        while stop:
            start = int(np.searchsorted(highest, highest[min(stop, len(p)) - 1] - _LOGIT_GAP))
            self.bands.append(_Band(p, start, stop))
            stop = start

    def __call__(self, one_hot: Floats) -> tuple[Floats, Floats, Callable[[Floats, Floats], Floats]]:
        """From one-hot tokens (groups, members, S, T+1) whose last position holds the token S-1 as a placeholder.

        Returns:
            v_0..v_{T-1}, (groups, members, S, T); v_T for each value of x_T, (groups, members, x_T, S); and the
            pullback from their cotangents to ∂/∂p summed over each group, (groups, lags). Call it at most once.
        """
        states = one_hot.shape[2]
        vectors = np.empty(one_hot.shape)
        free = vectors[:, :, :-1]  # entries sum to 1, so the last channel needs no convolution
        correlations = []
        for band in self.bands:
            sums, correlate = band.convolve(one_hot[:, :, :-1])
            np.multiply(sums[..., band.start :], band.scale, out=free[..., band.start : band.stop])
            correlations.append(correlate)
        np.subtract(1.0, free.sum(axis=2), out=vectors[:, :, -1])
        swap = np.eye(states) - np.eye(states)[-1]
        last = vectors[:, :, None, :, -1] + self.weights[0] * swap

        def pullback(d_vectors: Floats, d_last: Floats) -> Floats:
            relative = np.empty(free.shape)
            np.subtract(d_vectors[:, :, :-1], d_vectors[:, :, -1:], out=relative[..., :-1])
            relative[..., -1] = (d_last[..., :-1] - d_last[..., -1:]).sum(axis=2)
            own = self.weights[0] * np.einsum("gmqs,qs->g", d_last, swap)
            grad_p = -own[:, None] * self.weights
            grad_p[:, 0] += own
            for band, correlate in zip(self.bands, correlations, strict=True):  # later bands first
                cotangent, lags = relative[..., : band.stop], len(band.weights)
                earlier = cotangent[..., : band.start].copy()
                cotangent[..., : band.start] = 0.0
                cotangent[..., band.start :] *= band.scale
                through_scale = np.einsum("gmcn,gmcn->gn", cotangent, free[..., : band.stop])
                from_lag_on = through_scale[:, ::-1].cumsum(axis=1)[:, ::-1]
                grad_p[:, :lags] += band.weights * (correlate(cotangent) - from_lag_on[:, :lags])
                cotangent[..., : band.start] = earlier
            close_gradient(grad_p, self.top)
            return grad_p

        return vectors[..., :-1], last, pullback
