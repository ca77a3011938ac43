"""torch's and CuPy's arrays on a GPU, by DLPack. They are skipped without those libraries."""

import kloupe
import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_a_tensor_goes_in_and_out_where_it_lies():
    x = torch.randn(200_000, 32, device="cuda")
    z = kloupe.scale(x)
    assert z.timing.upload_bytes + z.timing.download_bytes < x.nbytes / 100
    out = torch.from_dlpack(z)
    assert out.is_cuda and out.data_ptr() == torch.from_dlpack(z).data_ptr()
    del z
    kloupe.set(gpu_memory="64M")  # which evicts all that is not lent
    kloupe.set(gpu_memory="auto")
    torch.testing.assert_close(out, (x - x.mean(0)) / x.std(0), atol=1e-4, rtol=0)


def test_work_that_is_queued_on_another_stream_comes_first():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 20, dtype=torch.int32, device="cuda")
        torch.cuda._sleep(500_000_000)
        assert kloupe.count(x.add_(7)).value.tolist() == [7]


def test_cupy_does_the_same():
    cupy = pytest.importorskip("cupy")
    x = cupy.arange(12, dtype=np.float32).reshape(3, 4)
    cupy.testing.assert_array_equal(cupy.from_dlpack(kloupe.transpose(x)), x.T)
