from shoprank.shop.session import Session


class Judging(Session):
    pass
