"""A Django site in one file, with middleware, a query and a template."""

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    MIDDLEWARE=[
        "django.middleware.gzip.GZipMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
    ROOT_URLCONF=__name__,
)
django.setup()
PAGE = Engine().from_string("{% for o in orders %}<p>{{ o.item|title }} {{ o.price }}{% endfor %}")


class Order(models.Model):
    item = models.TextField()
    price = models.IntegerField()

    class Meta:
        app_label = "shop"


def orders(_request):
    dearest = Order.objects.filter(item__contains="7").order_by("-price")[:30]
    return HttpResponse(PAGE.render(Context({"orders": dearest})))


with connection.schema_editor() as editor:
    editor.create_model(Order)
Order.objects.bulk_create(Order(item=f"item {n}", price=n * 7919 % 1000) for n in range(5000))
connection.close()
urlpatterns = [path("", orders)]
application = get_wsgi_application()
