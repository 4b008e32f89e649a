from django.urls import path

from shop import views

urlpatterns = [
    path("", views.Catalogue.as_view(), name="catalogue"),
    path("add/<slug:sku>/", views.add),
    path("checkout/", views.check_out),
]
