"""Runs a function in a forked process, as a pre-forking web server would."""

import multiprocessing
import warnings


def in_fork(function):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    with warnings.catch_warnings(), receiver, sender:
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads running.
        child.start()
        try:
            assert receiver.poll(60), "the forked process hangs"
            return receiver.recv()
        finally:
            child.kill()
            child.join()
