from shoprank.shop.session import Session


class Suggesting(Session):
    pass
