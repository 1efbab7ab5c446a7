from fewframes.store.step import Step


def test_time_left_follows_the_pace_of_this_run():
    step = Step().advanced("Scoring", 100, 200, now=0).advanced("Scoring", 101, 200, now=1)
    assert (step.share_done(1), step.seconds_left(1)) == (0.505, None)
    assert step.advanced("Scoring", 120, 200, now=10).seconds_left(15) == 35


def test_a_step_of_one_unit_goes_by_how_long_it_took_last_time():
    first = Step().advanced("Training", 0, 1, now=0)
    between = first.advanced("Training", 1, 1, now=40)
    second = between.advanced("Training", 0, 1, now=100)
    assert (first.share_done(5), between.name) == (None, "")
    assert (second.seconds_left(110), second.share_done(110)) == (30, 0.25)
    assert (second.seconds_left(141), second.share_done(141)) == (None, None)
