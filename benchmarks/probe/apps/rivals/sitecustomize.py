"""Turns on the tool that `BENCH_RIVAL` names, as its own manual says to, in an app that is not changed."""

import os
import warnings


def start_sentry():
    import sentry_sdk

    sentry_sdk.init(dsn=os.environ["BENCH_DSN"], traces_sample_rate=1.0)


def start_zeal():
    import django
    from django.conf import settings

    set_up = django.setup

    def set_up_with_zeal(*args, **kwargs):
        if "zeal" not in settings.INSTALLED_APPS:
            settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "zeal"]
            settings.MIDDLEWARE = [*settings.MIDDLEWARE, "zeal.middleware.zeal_middleware"]
            settings.ZEAL_RAISE = False
        set_up(*args, **kwargs)

    warnings.filterwarnings("ignore", message=r"N\+1 detected")
    django.setup = set_up_with_zeal


{"sentry-sdk": start_sentry, "django-zeal": start_zeal}[os.environ["BENCH_RIVAL"]]()
