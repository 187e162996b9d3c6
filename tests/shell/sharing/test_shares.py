"""The rule for whose turn it is."""

from shell.sharing.shares import Claim, Shares, Tenant


def ask(shares, tenant, count=1):
    claims = [Claim(shares) for _ in range(count)]
    for claim in claims:
        claim.tenant = tenant
        shares.request(claim)
    return claims


def granted(claims):
    return sum(claim.done() and not claim.cancelled() for claim in claims)


def test_the_last_places_are_for_runs_that_have_none():
    shares = Shares(4, 2)
    assert [granted(ask(shares, Tenant(), 5)) for _ in range(4)] == [2, 1, 1, 0]


def test_a_kept_place_that_comes_free_stays_kept():
    shares = Shares(3, 2)
    greedy, (small,) = ask(shares, Tenant(), 5), ask(shares, Tenant())
    small.cancel()
    assert (granted(greedy), granted(ask(shares, Tenant()))) == (2, 1)


def test_a_free_place_goes_to_the_run_that_holds_fewest():
    shares, modest = Shares(4, 4), Tenant()
    ask(shares, modest)
    greedy, later = ask(shares, Tenant(), 5), ask(shares, modest)
    greedy[0].cancel()
    assert (granted(greedy[3:]), granted(later)) == (0, 1)


def test_among_equals_a_run_with_long_jobs_goes_last_and_the_rest_in_order():
    shares, long = Shares(1, 1), Tenant()
    long.overruns = 1
    first, *waiting = (ask(shares, tenant)[0] for tenant in (Tenant(), long, Tenant(), Tenant()))
    first.cancel()
    assert [claim.done() for claim in waiting] == [False, True, False]


def test_a_claim_that_is_withdrawn_takes_no_place_and_frees_none():
    shares = Shares(1, 1)
    first, withdrawn, last = ask(shares, Tenant(), 3)
    withdrawn.cancel()
    withdrawn.cancel()
    assert not last.done()
    first.cancel()
    assert list(shares.held) == [last]


def test_a_new_size_applies_to_those_who_wait():
    shares = Shares(1, 1)
    claims = ask(shares, Tenant(), 9)
    shares.resize(6)
    assert granted(claims) == 4
    shares.resize(1)
    for claim in claims[:4]:
        assert granted(claims[4:]) == 0
        claim.cancel()
    assert granted(claims[4:]) == 1
