from tcascade.inference import jit


def test_an_option_that_xla_no_longer_has_is_left_out(monkeypatch):
    monkeypatch.setattr(jit, "OPTIONS", {"xla_cpu_no_such_option": False})
    monkeypatch.setattr(jit, "_known_options", jit._known_options.__wrapped__)
    assert jit.jit(lambda x: 2 * x)(3) == 6
